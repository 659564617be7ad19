package bench

import (
	"net/http"
	"net/url"
	"strconv"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	documentsRoute = "/v1/agents/default/memory/documents"
	searchRoute    = "/v1/agents/default/memory/search"
)

// A feature is one thing that a user does through one interface, and text that its answer must hold.
type feature struct {
	what, via    string
	use          func() string
	want         string
	proportional bool
}

// features returns the operations to time. Most run as an admin, who sees the most rows. Those that
// name a member run as that member, for whom the most rows are filtered out.
func (s *site) features(tb testing.TB) []feature {
	tb.Helper()
	type object = harness.Object
	operator, owner := s.Operator(), s.Owner()
	as := func(user string, scopes ...string) harness.Client {
		return s.Client().As(operator.CreateKey(user, scopes...).Secret)
	}
	public := as(memberName(0), "mcp.tools.read").MCP(harness.Era(*era))
	workspace := as("owner@example.test", "workspace.read", "workspace.memory").MCP(harness.Era(*era))
	workspace.Path = "/mcp/workspace"
	member := as(memberName(1), "operator.read")

	call := func(endpoint harness.MCP, tool string, arguments object) string {
		return endpoint.Call(tool, arguments).Tool().Text()
	}
	mcp := func(endpoint harness.MCP, tool string, arguments object) func() string {
		return func() string { return call(endpoint, tool, arguments) }
	}
	get := func(client harness.Client, path string) func() string {
		return func() string { return client.Get(path).OK().Body }
	}
	post := func(path string, body object) func() string {
		return func() string { return operator.Post(path, body).OK().Body }
	}
	cli := func(args ...string) func() string { return func() string { return s.CLI(args...).MustRun(tb) } }
	page := func(path string) func() string { return func() string { return owner.Page(path).OK().Body } }
	var serial int
	changed := func() string { serial++; return "Change " + strconv.Itoa(serial) }

	const fixed, proportional = false, true
	note, question, skillWords := s.corpus.documents[0], s.corpus.question(), s.corpus.documents[0].Content[2:100]
	title := note.Content[2:10]
	return []feature{
		{"Get a document", "MCP", mcp(public, "memory_get", object{"path": note.Path}), title, fixed},
		{"Get a document", "REST", get(operator, documentsRoute+"/"+note.Path), title, fixed},
		{"Get a document", "CLI", cli("memory", "get", note.Path), title, fixed},
		{"Get a document", "dashboard", page("/memory/document?scope=shared&path=" + note.Path), title, fixed},
		{"Search memory", "MCP", mcp(public, "memory_search", object{"query": question}), "note-", proportional},
		{"Search memory", "REST", post(searchRoute, object{"query": question}), "note-", proportional},
		{"Search memory", "CLI", cli("memory", "search", question), "note-", proportional},
		{"Search memory", "dashboard", page("/memory?q=" + url.QueryEscape(question)), "note-", proportional},
		{"List the top folder", "MCP", mcp(public, "memory_get", object{"path": "/"}), note.Path, proportional},
		{"A page of documents", "MCP", mcp(workspace, "memory", object{"action": "list"}), note.Path, fixed},
		{"A page of documents", "REST", get(operator, documentsRoute), note.Path, fixed},
		{"A page of documents", "dashboard", page("/memory"), note.Path, fixed},
		{"List a prefix", "CLI", cli("memory", "list", "--prefix", "note-00000"), note.Path, fixed},
		{"Write a document", "MCP", func() string {
			return call(workspace, "remember", object{"path": "mine-" + strconv.Itoa(serial) + ".md", "content": changed()})
		}, `"applied":true`, fixed},
		{"Write a document", "REST", func() string {
			return operator.Do(http.MethodPut, documentsRoute+"/ours.md", object{"content": changed()}).OK().Body
		}, "ours.md", fixed},
		{"Write a document", "CLI", func() string {
			put := s.CLI("memory", "put", "ours.md", "--json")
			put.Stdin = changed()
			return put.MustRun(tb)
		}, "ours.md", fixed},

		{"Search skills", "MCP", mcp(public, "skill_search", object{"query": skillWords}), "skill://", proportional},
		{"Search skills", "REST", post("/v1/skills/search", object{"query": skillWords}), "skill://", proportional},
		{"Search skills", "CLI", cli("skills", "search", skillWords, "--json"), "skill://", proportional},
		{"A page of skills", "MCP", mcp(workspace, "skills", nil), `"description"`, fixed},
		{"A page of skills", "REST", get(operator, "/v1/skills"), `"description"`, fixed},
		{"A page of skills", "dashboard", page("/skills"), "/skills/", fixed},

		{"A page of workflows", "MCP", mcp(workspace, "workflow", object{"action": "list"}), "flow-0", fixed},
		{"A page of workflows", "REST", get(operator, "/v1/workflows"), "flow-0", fixed},
		{"A page of workflows", "dashboard", page("/workflows"), "flow-0", fixed},
		{"List all workflows", "CLI", cli("workflows", "list"), "flow-0", proportional},
		{"Run a workflow", "REST", post("/v1/workflows/flow-0/run?wait_sec=30", object{"input": object{}}), "Hello", fixed},

		{"Search the web", "MCP", mcp(public, "web_search", object{"query": "zebras"}), "About zebras", fixed},
		{"Search the web", "REST", post("/v1/web/search", object{"query": "zebras"}), "About zebras", fixed},
		{"Search the web", "CLI", cli("web", "search", "zebras"), "About zebras", fixed},

		{"List external tools", "REST", get(operator, harness.ServersPath+"/wiki/tools"), "tool99", fixed},
		{"List external tools", "CLI", cli("mcp", "tools", "wiki"), "tool99", fixed},
		{"List external tools", "dashboard", page("/servers/wiki/tools"), "tool10", fixed},
		{"Call an external tool", "REST", post(harness.ServersPath+"/wiki/tools/tool0/call", object{"arguments": object{"path": "echoed"}}), "echoed", fixed},
		{"Call an external tool", "CLI", cli("mcp", "call", "wiki", "tool0", `{"path": "echoed"}`), "echoed", fixed},

		{"Take a turn", "REST", post("/v1/agents/default/turns", object{"message": "Hello"}), "An answer.", fixed},
		{"Take a turn", "CLI", cli("agent", "chat", "-m", "Hello"), "An answer.", fixed},
		{"Take a turn", "dashboard", func() string {
			return owner.Submit("/agents/default", url.Values{"message": {"Hello"}}).OK().Body
		}, "An answer.", fixed},

		{"A page of traces", "MCP", mcp(workspace, "traces", nil), `"channel"`, fixed},
		{"A page of traces", "REST", get(operator, "/v1/traces"), `"channel"`, fixed},
		{"A page of traces", "CLI", cli("traces", "list"), "completed", fixed},
		{"A page of traces", "dashboard", page("/traces"), "/traces/0", fixed},
		{"A page of failed traces", "REST", get(operator, "/v1/traces?status=error"), `"status":"error"`, fixed},
		{"A page of a member's traces", "REST", get(member, "/v1/traces"), memberName(1), fixed},
		{"Traces with a filter that none passes", "REST", get(operator, "/v1/traces?channel=workflow&status=refused"), `"traces":[]`, fixed},
		{"The failed traces of a member who has none", "REST", get(operator, "/v1/traces?status=error&user_id=nobody"), `"traces":[]`, fixed},
		{"The runs of a member who has none", "REST", get(operator, "/v1/traces?channel=workflow&user_id=nobody"), `"traces":[]`, fixed},
		{"A week's usage", "MCP", mcp(workspace, "usage", object{"days": 7}), "memory_get", fixed},
		{"The overview", "MCP", mcp(workspace, "workspace_status", nil), "default", fixed},
		{"The overview", "dashboard", page("/"), "/mcp/server", fixed},

		{"A page of keys", "REST", get(operator, "/v1/api-keys"), "goclaw_", fixed},
		{"A page of keys", "dashboard", page("/keys"), "goclaw_", fixed},
		{"A member's keys", "REST", get(member, "/v1/api-keys"), memberName(1), fixed},
		{"List all keys", "CLI", cli("api-keys", "list"), "goclaw_", proportional},
		{"Make a key", "REST", post("/v1/api-keys", object{"name": "more", "owner_id": memberName(2), "scopes": []string{"mcp.tools.read"}}), "goclaw_", fixed},
		{"A page of members", "REST", get(operator, "/v1/members"), memberName(0), fixed},
		{"A page of members", "dashboard", page("/members"), memberName(0), fixed},
		{"A page of tenants", "REST", get(operator, "/v1/tenants?limit=10"), "tenant-0", fixed},
		{"List all tenants", "CLI", cli("tenants", "list"), "tenant-0", proportional},
		{"A page of the audit log", "REST", get(operator, "/v1/audit"), "memory.", fixed},
		{"A page of the audit log", "CLI", cli("audit", "list"), "memory.", fixed},
		{"A page of the audit log", "dashboard", page("/audit"), "memory.", fixed},
	}
}
