package turns

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

var (
	turnOnlyTools = []string{"mcp_tool_call", "mcp_tool_search", "memory_write", "session_status", "sessions_history", "sessions_list"}
	publicTools   = []string{"memory_get", "memory_search", "skill_search", "web_search", "workflow"}
)

func wantTools(t *testing.T, got []string, want ...[]string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(slices.Concat(want...)))) {
		t.Errorf("the tools are %v, want %v", got, want)
	}
}

func TestTheToolsOfATurnAreInvisibleOnThePublicEndpoint(t *testing.T) {
	w := start(t, harness.Options{Env: harness.RaisedLimits()})
	c := w.Client().As(w.Operator().CreateKey(alice, "operator.admin", "mcp.tools.write").Secret)
	ask(c, "", "hi")
	wantTools(t, w.model.Requests()[0].Tools, publicTools, turnOnlyTools)

	harness.InBothEras(t, func(t *testing.T, era harness.Era) {
		public := c.For(t).MCP(era)
		wantTools(t, public.ToolNames(), publicTools)
		missing := public.Call("no_such", object{}).Body
		for _, name := range turnOnlyTools {
			if got := public.Call(name, object{}).Body; got != strings.ReplaceAll(missing, "no_such", name) {
				t.Errorf("%s: %s", name, got)
			}
		}
	})
}

func TestAnAgentReadsItsOwnWritesAndNobodyElsesNotes(t *testing.T) {
	w := start(t, harness.Options{})
	search := use("memory_search", object{"query": "tea"})
	said := ask(w.member(alice), "", use("memory_write", object{"path": "me.md", "scope": "personal", "content": "Likes oolong tea."}), search).Text
	assert.Contains(t, said, "oolong")
	assert.Lacks(t, ask(w.member(bob), "", search).Text, "oolong")
	assert.Contains(t, w.Operator().Get("/v1/audit").OK().Body, `"actor":"`+alice)
}

func TestAnAgentFindsAndCallsOnlyGrantedExternalTools(t *testing.T) {
	w := start(t, harness.Options{})
	operator, c := w.Operator(), w.member(alice)
	operator.Post(harness.ServersPath, harness.StdioServer(t, "probe")).OK()
	operator.Get(harness.ServersPath + "/probe/tools").OK()
	search, call := use("mcp_tool_search", object{"query": "env"}), use("mcp_tool_call", object{"name": "mcp_probe__env"})
	before := ask(c, "", search, call).Text
	assert.Contains(t, before, `"count":0`, "is not a tool that is granted")

	operator.Post(harness.ServersPath+"/probe/grants/agent", object{"agent_id": "default", "tool_deny": []string{"crash"}}).OK()
	granted := ask(c, "", search, call)
	assert.Contains(t, granted.Text, `"name":"mcp_probe__env"`, `"input_schema":{"type":"object"}`, `"count":1`, `"PATH"`)
	assert.Contains(t, traceOf(t, c, granted.TraceID).steps(), "tool_call:mcp_tool_search:completed", "tool_call:mcp_probe__env:completed")
	assert.Lacks(t, ask(c, "", use("mcp_tool_search", object{"query": ""})).Text, "crash")

	for _, line := range []string{
		use("mcp_tool_call", object{"name": "mcp_probe__crash"}),
		use("mcp_tool_call", object{"name": "sessions_list"}),
		use("mcp_probe__env", object{}),
	} {
		assert.Contains(t, traceOf(t, c, ask(c, "", line).TraceID).steps(), "tool_call:unknown:refused")
	}
	operator.Post(harness.ServersPath+"/probe/grants/user", object{"user_id": alice}).OK()
	if his := ask(w.member(bob), "", search, call).Text; his != before {
		t.Errorf("without a user's grant: %s", his)
	}
}

// asking returns a workflow in which an agent answers the message. The answer is its output.
func asking(node object) object {
	node["id"], node["type"] = "ask", "agent"
	return object{
		"nodes": []object{{"id": "start", "type": "start"}, node, {"id": "end", "type": "end", "output": "${steps.ask.text}"}},
		"edges": []object{{"from": "start", "to": "ask"}, {"from": "ask", "to": "end"}},
	}
}

func publish(c harness.Client, slug string, definition object) {
	c.Post("/v1/workflows", object{"slug": slug, "definition": definition}).OK()
	c.Post("/v1/workflows/"+slug+"/publish", object{"version": 1}).OK()
}

func run(c harness.Client, slug string, input object) (ended struct{ ID, Status, Reason, Output string }) {
	c.Post("/v1/workflows/"+slug+"/run?wait_sec=60", object{"input": input}).OK().Decode(&ended)
	return ended
}

func TestAnAgentRequestsPublicationAndCannotPublish(t *testing.T) {
	w := start(t, harness.Options{})
	admin := w.Client().As(w.Operator().CreateKey(carol, "operator.admin").Secret)
	said := ask(admin, "",
		use("workflow", object{"action": "draft", "slug": "greet", "definition": asking(object{"message": "hi"})}),
		use("workflow", object{"action": "request_publish", "slug": "greet"}),
		use("workflow", object{"action": "publish", "slug": "greet", "expected_version": 1}),
		use("workflow", object{"action": "run", "slug": "greet"}),
	).Text
	assert.Contains(t, said, "The request is made", `"action" must be one of`, "has no published version")
	assert.Contains(t, admin.Get("/v1/audit").OK().Body, "workflow.request_publish")
	wantFailure(t, admin.Post("/v1/workflows/greet/run", object{}), http.StatusConflict, "not_published")
}

func TestAWorkflowAsksAnAgent(t *testing.T) {
	w := start(t, harness.Options{})
	operator, c := w.Operator(), w.member(alice)
	operator.CreateAgent("second")
	operator.PutDocument("second", harness.Document{Path: "me.md", Content: "Likes oolong tea.", UserID: alice})
	operator.PutDocument("second", harness.Document{Path: "team.md", Content: "The team buys green tea."})
	publish(operator, "shared", asking(object{"agent": "second", "message": "${input.say}"}))
	publish(operator, "personal", asking(object{"agent": "second", "message": "${input.say}", "personal": true}))
	assert.Contains(t, operator.Get("/v1/workflows/personal").OK().Body, "reads the personal data", "through the agent second")

	input := object{"say": use("memory_search", object{"query": "tea"}) + "\n" + use("sessions_list", object{})}
	assert.Contains(t, c.Post("/v1/workflows/shared/dry-run", object{"input": input}).OK().Body, `"status":"skipped"`)
	if asked := len(w.model.Requests()); asked != 0 {
		t.Errorf("a dry run asked the model %d times", asked)
	}
	shared := run(c, "shared", input).Output
	assert.Contains(t, shared, "green", "cannot read conversations")
	assert.Lacks(t, shared, "oolong")
	assert.Contains(t, run(c, "personal", input).Output, "green", "oolong", `"channel":"workflow"`)
}

func TestAnAgentNodeReachesPrivateRunsOnlyIfItIsPersonal(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		operator, c := w.Operator(), w.member(alice)
		operator.PutDocument("default", harness.Document{Path: "me.md", Content: "Likes oolong tea.", UserID: alice})
		publish(operator, "shared", asking(object{"message": "${input.say}"}))
		publish(operator, "personal", asking(object{"message": "${input.say}", "personal": true}))
		earlier := run(c, "shared", object{"say": "my salary"}).ID

		snoop := object{"say": strings.Join([]string{
			use("workflow", object{"action": "runs"}),
			use("workflow", object{"action": "run_status", "run_id": earlier}),
			use("workflow", object{"action": "run", "slug": "personal", "input": object{"say": use("memory_search", object{"query": "tea"})}}),
		}, "\n")}
		seen := run(c, "shared", snoop).Output
		assert.Lacks(t, seen, earlier, "salary", "oolong")
		assert.Contains(t, seen, "cannot read conversations, runs", "cannot read a run that it did not start", "cannot run a workflow that reads personal data")
		assert.Contains(t, run(c, "personal", snoop).Output, earlier, "salary", "oolong")

		own := run(c, "shared", object{"say": use("workflow", object{"action": "run", "slug": "shared", "input": object{"say": "hi"}}) + "\n" +
			use("workflow", object{"action": "run_status", "run_id": "RUN"})}).Output
		if strings.Count(own, `{"run":`) != 2 {
			t.Errorf("following a run that it started: %s", own)
		}
	})
}

func TestTheGatewayTokensAgentReadsNobodyElsesRuns(t *testing.T) {
	w := start(t, harness.Options{})
	operator := w.Operator()
	publish(operator, "ask", asking(object{"message": "${input.say}"}))
	hers, own := run(w.member(alice), "ask", object{"say": "my salary"}).ID, run(operator, "ask", object{"say": "the rota"}).ID
	assert.Contains(t, operator.Get("/v1/workflows/runs/"+hers).OK().Body, "salary")

	status := func(id string) string { return use("workflow", object{"action": "run_status", "run_id": id}) }
	seen := ask(operator, "", status(hers), status(own)).Text
	assert.Contains(t, seen, hers, "the rota")
	assert.Lacks(t, seen, "salary")
}

func TestAnAgentNodeThatIsCancelledAfterASideEffectIsInDoubt(t *testing.T) {
	w := start(t, harness.Options{})
	c := w.member(alice)
	publish(w.Operator(), "ask", asking(object{"message": use("memory_write", object{"path": "a.md", "scope": "shared", "content": "a"}) + "\nhold"}))
	var started struct{ ID string }
	c.Post("/v1/workflows/ask/run?wait_sec=0", object{}).OK().Decode(&started)
	harness.Eventually(t, "the model has the result", func() bool { return len(w.model.Requests()) == 2 })
	var list struct{ Conversations []outcome }
	c.Get("/v1/conversations").OK().Decode(&list)
	c.Post("/v1/conversations/"+list.Conversations[0].SessionID+"/cancel", nil).OK()
	var ended struct{ Status string }
	if c.Get("/v1/workflows/runs/" + started.ID + "?wait_sec=60").OK().Decode(&ended); ended.Status != "unknown_outcome" {
		t.Errorf("the run is %s", ended.Status)
	}
}

func TestAFailedAgentNodeIsInDoubtOnlyAfterASideEffect(t *testing.T) {
	w := start(t, harness.Options{})
	c := w.member(alice)
	publish(w.Operator(), "ask", asking(object{"message": "${input.say}", "retries": 0}))
	if ended := run(c, "ask", object{"say": "loop"}); ended.Status != "failed" || ended.Reason != "too_many_tool_calls" {
		t.Errorf("after reads: %+v", ended)
	}
	publish(w.Operator(), "hurry", asking(object{"message": "hold", "retries": 1, "timeout_sec": 1}))
	if ended := run(c, "hurry", object{}); ended.Status != "failed" || ended.Reason != "timeout" {
		t.Errorf("after timeouts: %+v", ended)
	}
	writes := slices.Repeat([]string{use("memory_write", object{"path": "a.md", "scope": "shared", "content": "a"})}, 200)
	if ended := run(c, "ask", object{"say": strings.Join(writes, "\n")}); ended.Status != "unknown_outcome" {
		t.Errorf("after writes: %+v", ended)
	}
}

func TestAgentsAndWorkflowsNestOnlySoDeep(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, w *world) {
		c, again := w.member(alice), use("workflow", object{"action": "run", "slug": "again"})
		publish(w.Operator(), "again", asking(object{"message": again}))
		ask(c, "", again)
		var list struct{ Runs []struct{ ID, Status string } }
		harness.Eventually(t, "both runs end", func() bool {
			c.Get("/v1/workflows/runs?status=completed").OK().Decode(&list)
			return len(list.Runs) == 2
		})
		assert.Contains(t, c.Get("/v1/workflows/runs/"+list.Runs[0].ID).OK().Body, "cannot start another")
		if c.Get("/v1/workflows/runs").OK().Decode(&list); len(list.Runs) != 2 {
			t.Errorf("runs: %+v", list.Runs)
		}
	})
}
