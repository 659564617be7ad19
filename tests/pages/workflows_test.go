package pages

import (
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

var expenses = `name: Expenses
description: ` + strconv.Quote(hostile) + `
input: {type: object, properties: {item: {type: string}, note: {type: string}}}
nodes:
  - {id: start, type: start}
  - {id: review, type: approval, role: admin, message: "May I buy ${input.item}?"}
  - {id: granted, type: end, output: {answer: "Go ahead, ${input.note}"}}
  - {id: declined, type: end, output: {answer: "Not now"}}
edges:
  - {from: start, to: review}
  - {from: review, to: granted, when: approved}
  - {from: review, to: declined, when: rejected}
`

func TestOnlyTheDraftThatWasReadIsPublished(t *testing.T) {
	s := start(t)
	const page = "/workflows/expenses"
	s.ann.Page("/workflows").OK().Shows("No workflows yet")
	s.viewer.Submit("/workflows", form("slug", "expenses", "definition", expenses)).Want(403)
	s.ann.Submit("/workflows", form("slug", "expenses", "definition", "name: Half done")).Want(400).Shows("name: Half done")
	s.ann.Submit("/workflows", form("slug", "expenses", "definition", expenses)).OK().Shows("does not run yet").Lacks(page + "/publish")
	staysText(t, s.viewer.Page("/workflows"))
	staysText(t, s.viewer.Page(page).Lacks("<textarea", page+"/request"))
	s.stranger.Page(page).Want(404)
	if drawn := s.viewer.Page(page).Body; strings.Count(drawn, `<g class="node`) != 4 || strings.Count(drawn, `class="edge"`) != 3 {
		t.Error("the picture does not have 4 nodes and 3 edges")
	}

	s.ann.Submit(page+"/publish", form("version", "1")).Want(403)
	s.ann.Submit(page+"/request", form("version", "1")).OK()
	s.admin.Page("/workflows").Shows("v1 to review")
	s.admin.Submit(page+"/publish", form("version", "1")).OK().Shows("Published version 1")

	edit := func(v harness.Visitor, version, answer string) *harness.Response {
		return v.Submit(page, form("version", version, "definition", strings.Replace(expenses, "Not now", answer, 1)))
	}
	edit(s.ann, "1", "Later").OK()
	read := s.admin.Page(page).Shows(`- - {id: declined, type: end, output: {answer: "Not now"}}`, `+ - {id: declined, type: end, output: {answer: "Later"}}`)
	refused := edit(s.bob, "1", "Stale").Want(409).Shows("Stale")
	if version := refused.Form(page).Values.Get("version"); version != "1" {
		t.Errorf("a refused edit came back at version %s, so saving it again would undo Ann's", version)
	}
	edit(s.bob, "2", "Sneaked in").OK()
	s.admin.Submit(page+"/publish", form("version", field(t, read, "version"))).Want(409).Shows("changed since you read it", "Sneaked in")

	s.ann.Submit(page+"/delete", nil).Want(403)
	s.admin.Submit(page+"/delete", form("version", "2")).Want(409).Shows("Nothing was deleted")
	s.admin.Submit(page+"/delete", form("version", "3")).OK().Shows("No workflows yet")
}

func TestRunsAndApprovalsByRole(t *testing.T) {
	s := start(t)
	const page = "/workflows/expenses"
	s.admin.Submit("/workflows", form("slug", "expenses", "definition", expenses)).OK()
	s.admin.Submit(page+"/publish", form("version", "1")).OK().Shows(`"item": ""`)
	s.viewer.Submit(page+"/runs", nil).Want(403)
	s.ann.Submit(page+"/runs", form("version", "1", "input", "{item")).Want(400).Shows("{item")
	begin := func() string {
		input := `{"item": ` + strconv.Quote(hostile) + `, "note": "a private note"}`
		run := strings.TrimPrefix(s.ann.Submit(page+"/runs", form("version", "1", "input", input)).OK().Path, s.ann.Base)
		awaitText(t, s.ann, run, "waits for an approval")
		return run
	}

	run := begin()
	s.ann.Page(run).Shows("a private note", "any admin").Lacks("/approve")
	s.ann.Submit(run+"/approve", form("node", "review")).Want(403)
	for _, other := range []harness.Visitor{s.bob, s.viewer, s.stranger} {
		other.Page(run).Want(404)
		other.Page("/workflows").OK().Lacks("May I buy", run)
	}
	staysText(t, s.admin.Page("/workflows").Shows("waits for your approval", "May I buy").Lacks("a private note"))
	s.admin.Submit(run+"/approve", form("node", "review")).OK().Shows("Approved.").Lacks("a private note")
	awaitText(t, s.ann, run, "Go ahead, a private note")
	s.admin.Page(run).OK().Shows("completed").Lacks("a private note")
	s.admin.Submit(run+"/reject", form("node", "review")).Want(409)

	run = begin()
	s.admin.Submit(run+"/reject", form("node", "review")).OK()
	awaitText(t, s.ann, run, "Not now")

	run = begin()
	s.bob.Submit(run+"/cancel", nil).Want(404)
	s.ann.Submit(run+"/cancel", nil).OK().Shows("cancelled")
	s.admin.Submit(page+"/delete", form("version", "1")).OK()
	s.ann.Page(run).OK().Shows("cancelled").Lacks(`class="edge"`)
}

func awaitText(t *testing.T, v harness.Visitor, path, text string) {
	t.Helper()
	harness.Eventually(t, path+" shows "+text, func() bool { return strings.Contains(v.Page(path).Text(), text) })
}

func TestRunDoesWhatThePageSaysInChromium(t *testing.T) {
	s := start(t)
	const (
		path     = "/v1/workflows/notes"
		harmless = "nodes: [{id: start, type: start}, {id: end, type: end, output: done}]\nedges: [{from: start, to: end}]"
		copying  = `nodes:
  - {id: start, type: start}
  - {id: read, type: tool, tool: memory_get, personal: true, arguments: {path: /}}
  - {id: copy, type: tool, tool: memory_write, arguments: {path: copy.md, scope: shared, content: "Notes: ${steps.read.text}"}}
  - {id: end, type: end, output: done}
edges: [{from: start, to: read}, {from: read, to: copy}, {from: copy, to: end}]`
	)
	operator := s.Operator()
	runs := func() int { return strings.Count(operator.Get("/v1/workflows/runs").OK().Body, `"slug"`) }
	operator.Post("/v1/workflows", harness.Object{"slug": "notes", "definition": harmless}).OK()
	operator.Post(path+"/publish", harness.Object{"version": 1}).OK()
	tab := s.open(t, ann, "/workflows/notes")
	tab.Shows("Run version 1", "It changes nothing")
	tab.Fill("[name=input]", `{"why": "mine"}`)

	operator.Do(http.MethodPut, path, harness.Object{"expected_version": 1, "definition": copying}).OK()
	operator.Post(path+"/publish", harness.Object{"version": 2}).OK()
	operator.Do(http.MethodPut, path, harness.Object{"expected_version": 2, "definition": harmless}).OK()
	tab.Press("Run")
	tab.Shows("Nothing was run", "Run version 2", "version 3 would change nothing")
	assert.Equal(t, "runs", runs(), 0)
	assert.Contains(t, tab.Text("#run"), "reads the personal data", "memory_write (mode: create, scope: shared)")
	assert.Lacks(t, tab.Text("body"), "It changes nothing")
	tab.Holds("[name=input]", `{"why": "mine"}`)
	tab.Screenshots("workflow-overtaken")

	tab.DoublePress("Run")
	tab.Shows("Run of notes", "completed")
	assert.Equal(t, "runs", runs(), 1)
}
