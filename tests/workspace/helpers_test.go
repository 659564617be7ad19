// Package workspace tests /mcp/workspace from outside.
package workspace

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

const (
	endpoint = "/mcp/workspace"

	read      = "workspace.read"
	notes     = "workspace.memory"
	configure = "workspace.configure"

	ann = "ann@example.test"
	bob = "bob@example.test"
)

// allOn has the endpoint and its edits on, and no limit that a test would meet.
func allOn(more harness.Env) harness.Options {
	return harness.Options{Env: harness.RaisedLimits().With(harness.Env{
		"GOCLAW_MCP_WORKSPACE_ENABLED":                   "1",
		"GOCLAW_MCP_WORKSPACE_CONFIG_WRITE":              "1",
		"GOCLAW_MCP_WORKSPACE_REQUESTS_PER_MINUTE":       "100000000",
		"GOCLAW_MCP_WORKSPACE_MAX_CONCURRENT_TOOL_CALLS": "1000",
		"GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE":          "1000",
	}).With(more)}
}

// A session is a client of the workspace endpoint, with one credential.
type session struct {
	harness.MCP

	t *testing.T
}

func open(t *testing.T, in *harness.Instance, token string) session {
	mcp := in.Client().For(t).As(token).MCP(harness.Era2026)
	mcp.Path = endpoint
	return session{mcp, t}
}

func newUser(t *testing.T, in *harness.Instance, owner string, scopes ...string) session {
	return open(t, in, in.Operator().For(t).CreateKey(owner, scopes...).Secret)
}

// ok returns the result of a call, which must succeed and contain each of the texts.
func (s session) ok(tool string, arguments object, texts ...string) string {
	s.t.Helper()
	var result json.RawMessage
	s.Call(tool, arguments).Structured(&result)
	assert.Contains(s.t, string(result), texts...)
	return string(result)
}

// edit returns the version after an edit that has to succeed.
func (s session) edit(tool string, arguments object) int {
	s.t.Helper()
	var outcome struct{ Version int }
	s.Call(tool, arguments).Structured(&outcome)
	return outcome.Version
}

func (s session) fails(tool string, arguments object, cause string) {
	s.t.Helper()
	if result := s.Call(tool, arguments).Tool(); !result.IsError || !strings.Contains(result.Text(), cause) {
		s.t.Errorf("%s %v gave %s; want an error with %q", tool, arguments, result.Text(), cause)
	}
}

func file(path, content string) object { return object{"path": path, "content": content} }

func skillFile(name, body string) object {
	return file("SKILL.md", "---\nname: "+name+"\ndescription: Use it when testing.\n---\n"+body+"\n")
}

// flow is a workflow of one step between its start and its end.
func flow(step object) object {
	step["id"] = "step"
	return object{
		"nodes": []object{{"id": "start", "type": "start"}, step, {"id": "end", "type": "end"}},
		"edges": []object{{"from": "start", "to": "step"}, {"from": "step", "to": "end"}},
	}
}

// furnish gives the workspace one of everything.
func furnish(operator harness.Client) {
	operator.PutDocument("default", harness.Document{Path: "tides.md", Content: "The tides turn twice a day."})
	operator.Do("PATCH", "/v1/skills/known", object{"files": []object{skillFile("known", "Known steps.")}}).OK()
	definition := flow(object{"type": "tool", "tool": "memory_search", "personal": true, "arguments": object{"query": "allergy"}})
	definition["input"] = object{"type": "object"}
	operator.Post("/v1/workflows", object{"slug": "known", "definition": definition}).OK()
	operator.Post("/v1/workflows/known/publish", object{"version": 1}).OK()
	operator.Post("/v1/mcp/servers", object{
		"name": "tracker", "url": "http://127.0.0.1:1/mcp?key=url-secret", "enabled": false,
		"api_key": "key-secret", "headers": object{"X-Token": "header-secret"},
	}).OK()
}

// furnishable lets furnish name a server on loopback, which stays disabled.
var furnishable = harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1"}
