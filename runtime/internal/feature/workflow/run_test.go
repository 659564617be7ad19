package workflow

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func (w *world) trace(p access.Principal, id string) trace.Detail {
	w.t.Helper()
	detail, err := trace.NewRecorder(w.db).Get(w.ctx, p, id)
	w.must(err)
	return detail
}

func (w *world) wantTrace(id, want string) {
	w.t.Helper()
	detail := w.trace(w.operator, id)
	got := []string{string(detail.Status)}
	for _, span := range detail.Spans {
		got = append(got, span.Name+":"+string(span.Status))
	}
	assert.Equal(w.t, "the trace", strings.Join(got, " "), want)
}

func TestARunFollowsItsBranchAndTracesEachStep(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		agent := tenanttest.Caller(t, w.db, w.operator).Agent
		w.must(assert.ErrorOf(w.memories.Put(w.ctx, w.operator, agent, memory.Name{Path: "disk.md"}, "Disk full: rotate logs.", db.Precondition{})))
		w.published("a", graph.Example)
		w.wantFault(fault.KindInvalid, assert.ErrorOf(w.Start(w.ctx, w.alice, "a", StartRequest{Input: jsontext.Value(`{"symptom": 1}`)})))
		assert.Equal(t, "runs after a bad input", w.count("workflow_runs"), 0)

		found := w.work(w.start(w.alice, "a", `{"symptom": "disk full"}`))
		assert.Equal(t, "with a match", outcome(found), `completed found {"path":"disk.md","text":"Disk full: rotate logs."}`)
		w.wantTrace(found.ID, "completed start:completed find:completed any:completed best:completed found:completed")
		assert.Equal(t, "with none", outcome(w.work(w.start(w.alice, "a", `{"symptom": "smoke"}`))), `completed nothing {"text":"Nothing is written about smoke."}`)
	})
}

func TestANumberThatHappensToBeWholeStaysADouble(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", quoted(`
input:
  $defs: {price: {type: number}}
  properties:
    prices: {type: array, items: {$ref: "#/$defs/price"}}
    rate: {type: number, default: 2}
    people: {type: integer}
nodes:
  - {id: a, type: start}
  - {id: total, type: transform, value: "${(input.prices[0] + input.prices[1]) * input.rate}"}
  - {id: b, type: end, output: ["${steps.total / 4.0}", "${steps.total}", "${steps.total} for ${input.people + 1}"]}
edges: [{from: a, to: total}, {from: total, to: b}]`))
		for _, prices := range []string{"[2, 3]", "[2.0, 3]", "[2.5, 2.5]"} {
			run := w.work(w.start(w.alice, "a", `{"people": 3.0, "prices": `+prices+`}`))
			assert.Equal(t, prices+run.Error, outcome(run), `completed b [2.5,10,"10 for 4"]`)
		}
	})
}

func TestOnlyAPassingFailureIsRetried(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.onCall = func(_ context.Context, _ *tool.Call, text string) error {
			switch {
			case text == "refused":
				return fault.Invalid("no")
			case len(w.calls) == 1:
				return fault.New(fault.KindRateLimited, "rate_limited", "not now")
			case text == "down", len(w.calls) < 3:
				return errors.New("an internal detail")
			}
			return nil
		}
		w.published("a", linear(look("${input.text}")))
		finish := func(text string) (run Run) {
			for id := w.start(w.alice, "a", `{"text": "`+text+`"}`); run.FinishedAt == 0; w.makeDue(id) {
				run = w.work(id)
			}
			return run
		}
		flaky, down, refused := finish("flaky"), finish("down"), finish("refused")
		w.wantCalls("flaky flaky flaky down down down refused")
		assert.Equal(t, "flaky", outcome(flaky), `completed end {"text":"flaky"}`)
		assert.Equal(t, "its attempts", flaky.Steps[1].Attempts, 3)
		w.wantTrace(flaky.ID, "completed n0:completed n1:error n1:error n1:completed end:completed")
		assert.Equal(t, "down", outcome(down), "failed n1 internal_error")
		assert.Equal(t, "its cause is shown", mentions(t, down, "internal detail"), false)
		assert.Equal(t, "refused", outcome(refused), "failed n1 invalid_input")
	})
}

func TestAStepPastItsLimitsFailsTheRun(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.onCall = func(ctx context.Context, _ *tool.Call, _ string) error { <-ctx.Done(); return ctx.Err() }
		const again = "type: transform, value: '${input.text}'"
		input := `{"text": "` + strings.Repeat("x", 250<<10) + `"}`
		for i, c := range []struct {
			definition jsontext.Value
			want       string
		}{
			{linear("type: transform, value: '${input.text.replace(\"x\", input.text)}'"), "failed n1 expression_failed"},
			{linear(again, again, again, again), "failed n4 too_large"},
			{linear(look("a") + ", timeout_sec: 1, retries: 0"), "failed n1 timeout"},
		} {
			assert.Equal(t, "the run", outcome(w.work(w.start(w.alice, w.published(fmt.Sprint("w", i), c.definition), input))), c.want)
		}
	})
}

func TestARunActsAsItsStarterThroughThePublishedAgent(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.must(assert.ErrorOf(tenant.New(w.db).CreateAgent(w.ctx, w.admin, tenant.NewAgent{Key: "ops"})))
		w.must(assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", PublishRequest{Version: w.draft("a", linear(send("a"))).Version, Agent: "ops"})))
		var caller access.Caller
		w.onCall = func(_ context.Context, call *tool.Call, _ string) error { caller = call.Caller; return nil }
		w.work(w.start(w.bob, "a", ""))
		assert.Equal(t, "the principal", caller.Principal, w.bob)
		assert.Equal(t, "the agent", caller.Agent.Key, "ops")
	})
}

func TestTheStarterIsAdmittedAgainAtEachStep(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		keys, tenants := apikey.New(w.db), tenant.New(w.db, apikey.Holding())
		w.must(assert.ErrorOf(tenants.CreateAgent(w.ctx, w.admin, tenant.NewAgent{Key: "ops"})))
		w.must(assert.ErrorOf(w.Publish(w.ctx, w.admin, "a", PublishRequest{Version: w.draft("a", linear(look("first"), send("second"))).Version, Agent: "ops"})))
		for _, c := range []struct {
			user, want string
			change     func(p access.Principal) error
		}{
			{"rotated", `completed end {"text":"second"}`, func(p access.Principal) error { return assert.ErrorOf(keys.Rotate(w.ctx, p, p.KeyID)) }},
			{"revoked", "failed n2 credential_revoked", func(p access.Principal) error { return assert.ErrorOf(keys.Revoke(w.ctx, w.admin, p.KeyID)) }},
			{"demoted", "failed n2 forbidden", func(p access.Principal) error {
				return assert.ErrorOf(tenants.UpdateMember(w.ctx, w.admin, p.UserID, tenant.MemberChange{Role: access.Viewer}))
			}},
			{"removed", "failed n2 credential_revoked", func(p access.Principal) error {
				return assert.ErrorOf(tenants.RemoveMember(w.ctx, w.admin, p.UserID, tenant.RemovalOptions{}))
			}},
			{"archived", "failed n2 agent_not_found", func(access.Principal) error { return assert.ErrorOf(tenants.ArchiveAgent(w.ctx, w.admin, "ops")) }},
		} {
			starter := w.member(w.operator, c.user, access.Member)
			w.onCall = func(_ context.Context, _ *tool.Call, text string) error {
				if text == "first" {
					return c.change(starter)
				}
				return nil
			}
			assert.Equal(t, c.user, outcome(w.work(w.start(starter, "a", ""))), c.want)
		}
		w.wantCalls("first second first first first first")
	})
}

func TestUnfinishedRunsAreLimitedAndOldOnesPruned(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.published("a", linear(look("a")))
		var last string
		for range MaxActiveRunsByUser {
			last = w.start(w.alice, "a", "")
		}
		w.wantFault(fault.KindConflict, assert.ErrorOf(w.Start(w.ctx, w.alice, "a", StartRequest{})))
		w.start(w.bob, "a", "")
		w.work(last)
		w.start(w.alice, "a", "")

		w.must(w.Prune(w.ctx, time.Now().Add(-time.Hour)))
		assert.Equal(t, "runs, none of them old", w.count("workflow_runs"), MaxActiveRunsByUser+2)
		w.must(w.Prune(w.ctx, time.Now().Add(time.Hour)))
		assert.Equal(t, "runs, all unfinished", w.count("workflow_runs"), MaxActiveRunsByUser+1)
	})
}
