package workflows

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// wantRefused checks for a protocol error or a tool error. A 401, 429 or 5xx does not count as a refusal.
func wantRefused(t *testing.T, what string, answer *harness.Response) {
	t.Helper()
	if answer.Status == http.StatusUnauthorized || answer.Status == http.StatusTooManyRequests || answer.Status >= 500 ||
		(answer.Message().Error == nil && !answer.Tool().IsError) {
		t.Errorf("%s: got %d %.300s, want a refusal", what, answer.Status, answer.Body)
	}
}

// spellings returns variants of the action's name that a client might send, or a lenient parser accept.
func spellings(action string) []any {
	first, second, _ := strings.Cut(action, "_")
	title := func(word string) string { return strings.ToUpper(word[:min(1, len(word))]) + word[min(1, len(word)):] }
	fullWidth := strings.Map(func(r rune) rune { return r - '!' + '！' }, action)
	return []any{
		action, strings.ToUpper(action), title(action), first + title(second), first + second,
		strings.ReplaceAll(action, "_", "-"), strings.ReplaceAll(action, "_", " "), strings.ReplaceAll(action, "_", "."),
		" " + action, action + " ", action + "\n", "\t" + action, action + "\x00", "\ufeff" + action, action + "\u200b", fullWidth,
		fmt.Sprintf("%%%x%s", action[0], action[1:]), "workflow." + action, "list," + action, "list " + action, "draft/../" + action,
		[]string{action}, []string{"list", action}, object{"name": action}, object{action: true},
	}
}

// messages returns request bodies that two JSON parsers could read differently.
func messages(action string) (bodies []string) {
	call := func(params string) string {
		return `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{` + params + `}}`
	}
	const target = `"slug":"target","expected_version":2`
	for _, fields := range []string{
		`"action":"\u00` + fmt.Sprintf("%x", action[0]) + action[1:] + `"`,
		`"\u0061ction":"%s"`, `"Action":"%s"`, `"ACTION":"%s"`,
		`"action":"list","action":"%s"`, `"action":"%s","action":"list"`, `"action":"list","\u0061ction":"%s"`,
		`"action":"list","Action":"%s"`, `"Action":"list","action":"%s"`, `"action":"list","action ":"%s"`,
		`"action":"get","%s":true`, `"action":"get","arguments":{"action":"%s"}`, `"action":null,"Action":"%s"`,
	} {
		bodies = append(bodies, call(`"name":"workflow","arguments":{`+strings.ReplaceAll(fields, "%s", action)+`,`+target+`}`))
	}
	wanted, harmless := `{"action":"`+action+`",`+target+`}`, `{"action":"list"}`
	return append(bodies,
		call(`"name":"workflow","arguments":`+harmless+`,"arguments":`+wanted),
		call(`"name":"workflow","arguments":`+wanted+`,"arguments":`+harmless),
		call(`"name":"workflow","Arguments":`+harmless+`,"arguments":`+wanted),
		call(`"name":"workflow","arguments":`+fmt.Sprintf("%q", wanted)),
		call(`"name":"workflow","arguments":[`+wanted+`]`),
		"["+call(`"name":"workflow","arguments":`+wanted)+"]",
	)
}

func TestNoSpellingOfAForbiddenActionWorksThroughPublicMCP(t *testing.T) {
	t.Parallel()
	web := harness.StartSearXNG(t)
	in := harness.Start(t, harness.Options{Env: harness.RaisedLimits().With(web.Env)})
	admin := user(in, alice, operatorAdmin, toolsWrite, "workspace.configure")

	// This workflow has a published version and a newer draft, so each forbidden action would leave a visible change.
	publish(admin, "target", chain())
	admin.Do(http.MethodPut, "/v1/workflows/target", object{"expected_version": 1, "definition": chain(searchNode("tried"))}).OK()
	marks := func() string {
		return fmt.Sprint(admin.Get("/v1/workflows").OK().Body, admin.Get("/v1/workflows/runs").OK().Body, web.Queries())
	}
	before := marks()

	for _, action := range forbiddenActions {
		harness.InBothEras(t, func(t *testing.T, era harness.Era) {
			session := admin.For(t).MCP(era)
			for _, spelling := range spellings(action) {
				answer := session.Call("workflow", object{"action": spelling, "slug": "target", "expected_version": 2})
				wantRefused(t, fmt.Sprintf("the action %q", spelling), answer)
				if spelling != action+"\x00" { // the protocol layer refuses that one
					assert.Contains(t, answer.Tool().Text(), "must be one of")
				}
			}
			for _, name := range []string{action, "workflow_" + action, "workflow." + action, "workflow/" + action, "workflows/" + action, "Workflow", "workflows"} {
				arguments := object{"action": action, "slug": "target", "expected_version": 2}
				wantRefused(t, "the tool "+name, session.Call(name, arguments))
				wantRefused(t, "the method "+name, session.Do(name, arguments))
			}
			node := toolNode("it", "workflow", object{"action": action, "slug": "target"})
			answer := session.Call("workflow", object{"action": "draft", "slug": "by-a-node", "definition": chain(node)})
			assert.Contains(t, answer.Tool().Text(), "not a tool that a workflow can call")
		})
		for _, body := range messages(action) {
			wantRefused(t, body, admin.With("Accept", "application/json, text/event-stream").Post("/mcp/server", body))
		}
	}
	assert.Prints(t, "the workspace", marks(), before)

	// Through the API, an MCP key can do none of them, and the admin's key does each.
	author := user(in, alice, toolsWrite)
	for _, action := range forbiddenActions {
		route, body := "/v1/workflows/target/"+strings.ReplaceAll(action, "_", "-"), object{}
		if action == "publish" {
			body["version"] = 2
		}
		author.Post(route, body).Want(http.StatusForbidden)
		admin.Post(route, body).OK()
		after := marks()
		if after == before {
			t.Errorf("%s left no mark", action)
		}
		before = after
	}
}

func TestARunsDataIsForItsStarterAlone(t *testing.T) {
	t.Parallel()
	const private = "a-private-matter"
	in := harness.Start(t, harness.Options{Env: harness.RaisedLimits()})
	starter, member, admin := user(in, alice, operatorWrite, toolsRead), user(in, bob, operatorWrite, toolsWrite), user(in, carol, operatorAdmin, toolsWrite)
	publish(admin, "echo", chain(
		object{"id": "copy", "type": "transform", "value": "${input.text}"},
		toolNode("missing", "memory_get", object{"path": "${input.text}.md"}), // its error quotes the input
	))
	id := start(starter, "echo", object{"text": private})
	assert.Prints(t, "steps", await(t, starter, id).path(), "start copy missing:failed")

	everythingSeenBy := func(c harness.Client) string {
		session := c.MCP(harness.Era2026)
		return session.Call("workflow", object{"action": "runs"}).Body + session.Call("workflow", object{"action": "run_status", "run_id": id}).Body +
			c.Get("/v1/workflows/runs").Body + c.Get("/v1/workflows/runs/"+id).Body +
			c.Get("/v1/traces?channel=workflow").Body + c.Get("/v1/traces/"+id).Body + c.Get("/v1/audit").Body
	}
	for name, c := range map[string]struct {
		client harness.Client
		want   string
	}{"its starter": {starter, "true true"}, "an admin": {admin, "true false"}, "a member": {member, "false false"}} {
		seen := everythingSeenBy(c.client)
		assert.Prints(t, name+" sees that it ran, and its data", fmt.Sprint(strings.Contains(seen, id), strings.Contains(seen, private)), c.want)
	}
}
