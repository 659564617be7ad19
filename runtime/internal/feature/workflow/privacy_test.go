package workflow

import (
	"context"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func (w *world) putPersonal(p access.Principal, path, content string) {
	w.t.Helper()
	w.must(assert.ErrorOf(w.memories.Put(w.ctx, p, tenanttest.Caller(w.t, w.db, p).Agent, memory.Name{Path: path, UserID: p.UserID}, content, db.Precondition{})))
}

// throughMCP returns everything that the workflow tool tells p about a run.
func (w *world) throughMCP(p access.Principal, id string) (told []jsontext.Value) {
	for _, arguments := range []string{`{"action": "runs"}`, `{"action": "run_status", "run_id": "` + id + `"}`} {
		result, err := w.options.Tools.Call(w.ctx, &tool.Call{Caller: access.Caller{Principal: p}, Surface: tool.Public}, "workflow", jsontext.Value(arguments))
		if !fault.Is(err, fault.KindNotFound) {
			w.must(err)
			told = append(told, result.Structured)
		}
	}
	return told
}

func TestWhatARunHoldsIsForItsStarterAlone(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const secret = "s3cret"
		serverToken := access.Principal{TenantID: w.operator.TenantID, Role: access.Viewer, Scopes: access.ToolsRead}
		completed, failed := w.published("completed", linear(look("${input.text}"))), w.published("failed", linear("type: transform, value: '${input[input.text]}'"))
		for _, starter := range []access.Principal{w.alice, w.operator} {
			for _, slug := range []string{completed, failed} {
				id := w.work(w.start(starter, slug, `{"text": "`+secret+`"}`)).ID
				assert.Equal(t, "the starter sees it", mentions(t, w.seenBy(starter, id), secret) && mentions(t, w.throughMCP(starter, id), secret), true)

				listed, err := w.Runs(w.ctx, w.admin, RunFilter{})
				w.must(err)
				audited, err := audit.Read(w.ctx, w.db, w.admin, db.Page{})
				w.must(err)
				for _, shown := range []any{w.seenBy(w.admin, id), listed, audited, w.trace(w.admin, id), w.throughMCP(w.admin, id)} {
					assert.Equal(t, "an admin learns of the run", mentions(t, shown, id), true)
					assert.Equal(t, "an admin sees its content", mentions(t, shown, secret), false)
				}
				for _, other := range []access.Principal{w.bob, w.eve, serverToken} {
					assert.Equal(t, "another caller learns of the run", mentions(t, w.throughMCP(other, id), id), false)
				}
				w.wantFault(fault.KindNotFound, assert.ErrorOf(w.Run(w.ctx, w.bob, id, 0)))
			}
		}
	})
}

func TestAnApproverSeesOnlyTheMessageAndNotThroughMCP(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.work(w.start(w.alice, w.published("a", linear("type: approval, message: '${input.a}'")), `{"a": "shown", "b": "hidden"}`)).ID
		run := w.seenBy(w.admin, id)
		assert.Equal(t, "the message", mentions(t, run, "shown"), true)
		assert.Equal(t, "the rest of the input", mentions(t, run, "hidden"), false)
		assert.Equal(t, "the message, through MCP", mentions(t, w.throughMCP(w.admin, id), "shown"), false)
	})
}

func TestANodeReachesOnlyTheStartersPersonalMemoryAndOnlyIfItSaysSo(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const get = "type: tool, tool: memory_get, arguments: {path: diary.md}"
		w.published("write", linear("type: tool, tool: memory_write, arguments: {path: diary.md, content: mine, scope: personal}"))
		w.published("shared", linear(get))
		w.published("personal", linear(get+", personal: true"))
		run := func(p access.Principal, slug string) Run { return w.work(w.start(p, slug, "")) }

		assert.Equal(t, "writing", outcome(run(w.bob, "write")), `completed end {"path":"diary.md","scope":"personal","size":4}`)
		assert.Equal(t, "writing with no user", outcome(run(w.operator, "write")), "failed n1 invalid_input")
		assert.Equal(t, "reading one's own", mentions(t, run(w.bob, "personal").Output, "mine"), true)
		assert.Equal(t, "without personal", outcome(run(w.bob, "shared")), "failed n1 not_found")
		assert.Equal(t, "as another user", outcome(run(w.alice, "personal")), "failed n1 not_found")
	})
}

func TestRemovingAMemberDeletesTheirRunsOnlyIfAsked(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		id := w.start(w.bob, w.published("a", linear(look("a"))), "")
		w.start(w.operator, "a", "")
		tenants := tenant.New(w.db, Holding())
		kept, err := tenants.RemoveMember(w.ctx, w.admin, "bob", tenant.RemovalOptions{})
		w.must(err)
		assert.Equal(t, "kept", kept.Kept["workflow_runs"], 1)
		assert.Equal(t, "runs", w.count("workflow_runs"), 2)
		w.must(assert.ErrorOf(tenants.RemoveMember(w.ctx, w.admin, "bob", tenant.RemovalOptions{DeleteData: true})))
		assert.Equal(t, "runs and steps", [2]int{w.count("workflow_runs"), w.count("workflow_steps")}, [2]int{1, 1})
		w.wantTrace(id, "cancelled n0:completed")
	})
}

func TestAToolThatDeclaresNothingCannotReachPersonalMemory(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.putPersonal(w.bob, "diary.md", "mine")
		w.options.Tools.Add(tool.New(tool.Spec{Name: "peek", Exposure: tool.Exposure{tool.Workflow: access.OperatorRead}, ReadOnly: true},
			func(ctx context.Context, call *tool.Call, _ struct{}) (message, error) {
				found, err := w.memories.Get(ctx, call.Principal, call.Agent, memory.Name{Path: "diary.md", UserID: "bob"})
				return message{found.Content}, err
			}))
		w.published("peek", linear("type: tool, tool: peek, arguments: {}, personal: true"))
		for _, starter := range []access.Principal{w.bob, w.operator} {
			assert.Equal(t, "the run", outcome(w.work(w.start(starter, "peek", ""))), "failed n1 forbidden")
		}
		assert.Equal(t, "its effects", len(assert.Must(w.Get(w.ctx, w.bob, "peek")).Effects), 0)
	})
}
