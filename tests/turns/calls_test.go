package turns

import (
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

var writeNote = use("memory_write", object{"content": strings.Repeat("long ", 500), "path": "order.md", "scope": "shared"})

// lastTurn returns a conversation's last turn, once that has ended.
func lastTurn(t *testing.T, c harness.Client, sessionID string) (last outcome) {
	t.Helper()
	harness.Eventually(t, "the turn ends", func() bool {
		var transcript struct{ Turns []outcome }
		c.Get("/v1/conversations/" + sessionID).OK().Decode(&transcript)
		last = transcript.Turns[len(transcript.Turns)-1]
		return last.Status != "running"
	})
	return last
}

func TestEachToolCallKeepsItsOutcome(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		operator := w.Operator()
		operator.Post(harness.ServersPath, harness.StdioServer(t, "probe")).OK()
		operator.Get(harness.ServersPath + "/probe/tools").OK()
		operator.Post(harness.ServersPath+"/probe/grants/agent", object{"agent_id": "default", "tool_deny": []string{"family"}}).OK()
		external := func(name string) string {
			return use("mcp_tool_call", object{"name": "mcp_probe__" + name, "arguments": object{"path": "absent"}})
		}
		lines := []string{
			use("memory_get", object{"path": "/"}), use("memory_get", object{"path": "absent.md"}),
			writeNote, use("memory_write", object{"path": "../a.md", "scope": "shared", "content": "a"}),
			use("workflow", object{"action": "publish"}), external("family"), external("read"), external("crash"),
		}
		const want = "memory_get:completed memory_get:error memory_write:completed* memory_write:error " +
			"workflow:refused mcp_probe__family:refused mcp_probe__read:error* mcp_probe__crash:unknown*"
		answer := ask(operator, "", lines...)
		assert.Equal(t, "in the answer", answer.calls(), want)
		assert.Equal(t, "in the conversation", lastTurn(t, operator, answer.SessionID).calls(), want)

		assert.Contains(t, w.CLI("conversations", "get", answer.SessionID).MustRun(t),
			"[memory_get: done]", "[memory_get: failed: there is no such document", `…, path: "order.md", scope: "shared"): done]`,
			`[mcp_probe__family (path: "absent"): denied`, "outcome unknown")
		live := w.CLI("agent", "chat", "-m", lines[0]+"\n"+external("family")).Run(t)
		assert.Contains(t, live.Stderr, "mcp_probe__family", "denied")
		assert.Lacks(t, live.Stderr, "memory_get")
	})
}

func TestACallThatRunsAWorkflowHasTheOutcomeOfTheRun(t *testing.T) {
	operator := start(t, harness.Options{}).Operator()
	through := func(slug string, node object, edge object) string {
		node["id"], edge["from"], edge["to"] = "it", "it", "end"
		publish(operator, slug, object{
			"nodes": []object{{"id": "start", "type": "start"}, node, {"id": "end", "type": "end"}},
			"edges": []object{{"from": "start", "to": "it"}, edge},
		})
		return use("workflow", object{"action": "run", "slug": slug})
	}
	answer := ask(operator, "",
		through("works", object{"type": "transform", "value": 1}, object{}),
		through("fails", object{"type": "tool", "tool": "memory_get", "arguments": object{"path": "absent.md"}}, object{}),
		through("waits", object{"type": "approval", "message": "May it?"}, object{"when": "approved"}))
	assert.Equal(t, "the calls", answer.calls(), "workflow:completed* workflow:error* workflow:started*")
}

func TestATurnThatActsAndThenEndsEarlySaysWhatItDid(t *testing.T) {
	// begin returns a turn whose note is written, and whose model now waits.
	begin := func(t *testing.T, c harness.Client) events {
		e := stream(t, c, "", writeNote+"\nhold")
		for _, name := range []string{"tool", "tool", "text"} {
			e.want(name)
		}
		return e
	}
	for code, row := range map[string]struct {
		env harness.Env
		end func(*testing.T, *world, harness.Client) outcome
	}{
		"model_refused": {nil, func(t *testing.T, w *world, c harness.Client) outcome {
			w.Operator().Do(http.MethodPut, "/v1/default-models", object{"models": []string{"local/obedient", "local/spare"}}).OK()
			failure := wantFailure(t, c.Post(turnsPath, question("", writeNote, "fail")), http.StatusServiceUnavailable, "model_refused")
			assert.Equal(t, "requests, none of them to the spare model", len(w.model.Requests()), 2)
			return failure
		}},
		"turn_cancelled": {nil, func(t *testing.T, _ *world, c harness.Client) outcome {
			e := begin(t, c)
			c.Post("/v1/conversations/"+e.SessionID+"/cancel", nil).OK()
			return e.want("error")
		}},
		"turn_timeout": {harness.Env{"GOCLAW_TURNS_TIMEOUT_SECONDS": "5"}, func(t *testing.T, _ *world, c harness.Client) outcome {
			return begin(t, c).want("error")
		}},
	} {
		t.Run(code, func(t *testing.T) {
			w := start(t, harness.Options{Env: row.env})
			c := w.member(alice)
			failure := row.end(t, w, c)
			assert.Equal(t, "the code", failure.Code, code)
			assert.Equal(t, "acted", failure.Acted, true)
			assert.Contains(t, failure.Error, "had already called memory_write")
			assert.Equal(t, "the calls", lastTurn(t, c, failure.SessionID).calls(), "memory_write:completed*")

			ask(c, failure.SessionID, "go on")
			assert.Contains(t, w.lastPrompt(), "make none of them again", `path: "order.md", scope: "shared"): done | go on`)
		})
	}
}

func TestTheClaudeCLIsCallsOutliveIt(t *testing.T) {
	b := startBridged(t, harness.Options{})
	c := b.Operator()
	held, pass := b.hold(c)
	pass.mcp(t, harness.Era2025).Call("memory_write", object{"path": "a.md", "scope": "shared", "content": "a"}).OK()
	pid, err := strconv.Atoi(strings.TrimSpace(string(b.read("pid"))))
	assert.NoError(t, err)
	assert.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	held.want("tool")
	held.want("tool")
	assert.Contains(t, held.want("error").Error, "had already called memory_write")
	assert.Equal(t, "the calls", lastTurn(t, c, held.SessionID).calls(), "memory_write:completed*")
}

func TestACallThatWasDeniedDoesNotRuleOutTheNextModel(t *testing.T) {
	w := start(t, harness.Options{})
	w.Operator().Do(http.MethodPut, "/v1/default-models", object{"models": []string{"local/obedient", "local/spare"}}).OK()
	denied := use("mcp_tool_call", object{"name": "mcp_tracker__delete_issue"})
	failure := wantFailure(t, w.member(alice).Post(turnsPath, question("", denied, "fail")), http.StatusServiceUnavailable, "model_refused")
	assert.Contains(t, failure.Error, "local/spare")
	assert.Equal(t, "acted", failure.Acted, false)
}

func TestAMessageWithAnIDIsAnsweredOnce(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c := w.member(alice)
		send := func(c harness.Client, lines ...string) *harness.Response {
			return c.Post(turnsPath, object{"message": strings.Join(lines, "\n"), "message_id": "one"})
		}
		for _, lines := range [][]string{{"hi"}, {writeNote, "fail"}} {
			var first outcome
			send(c, lines...).Decode(&first)
			asked := len(w.model.Requests())
			again := wantFailure(t, send(c, lines...), http.StatusConflict, "already_sent")
			assert.Equal(t, "the first turn is named", again.SessionID+again.TraceID, first.SessionID+first.TraceID)
			assert.Equal(t, "requests to the model", len(w.model.Requests()), asked)
		}
		send(w.member(bob), "hi").OK()
		for range 2 { // a turn that did nothing may be tried again
			wantFailure(t, send(c, "fail"), http.StatusServiceUnavailable, "model_refused")
		}
	})
}
