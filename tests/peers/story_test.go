package peers

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// firstAttempt has three mistakes: a tool's name, an input's name and an edge's end.
const firstAttempt = `name: Look into an incident
input:
  type: object
  properties: {symptom: {type: string}}
nodes:
  - {id: start, type: start}
  - id: search
    type: tool
    tool: web_serch
    arguments:
      query: ${input.symptoms}
  - id: save
    type: tool
    tool: memory_write
    arguments:
      scope: shared
      path: incidents/reading.md
      content: Read ${steps.search.results[0].title}.
  - {id: done, type: end}
edges:
  - {from: start, to: search}
  - {from: search, to: save}
  - {from: save, to: don}
`

type problem struct {
	Line         int
	Message, Fix string
}

// repair fixes a draft using only the reported problems. On each problem's line, it replaces the
// name that the message quotes with the name that the fix suggests.
func repair(draft string, problems []problem) string {
	lines, quoted := strings.Split(draft, "\n"), regexp.MustCompile(`"(\w+)"`)
	for _, p := range problems {
		if wrong, right := quoted.FindStringSubmatch(p.Message), quoted.FindStringSubmatch(p.Fix); wrong != nil && right != nil {
			lines[p.Line-1] = strings.Replace(lines[p.Line-1], wrong[1], right[1], 1)
		}
	}
	return strings.Join(lines, "\n")
}

// An assistant is the official Go client, with a key that may draft.
type assistant struct {
	*mcp.ClientSession

	t *testing.T
}

func (a assistant) try(tool string, arguments harness.Object) (text string, failed bool) {
	a.t.Helper()
	result, err := a.CallTool(a.t.Context(), &mcp.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		a.t.Fatalf("%s: %v", tool, err)
	}
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func (a assistant) call(tool string, arguments harness.Object, into any) {
	a.t.Helper()
	if text, failed := a.try(tool, arguments); failed || json.Unmarshal([]byte(text), into) != nil {
		a.t.Fatalf("%s %v: %s", tool, arguments, text)
	}
}

func (a assistant) readSkill(query string) string {
	a.t.Helper()
	var skills struct{ Results []struct{ URI string } }
	if a.call("skill_search", harness.Object{"query": query}, &skills); len(skills.Results) == 0 {
		a.t.Fatalf("no skill for %q", query)
	}
	read, err := a.ReadResource(a.t.Context(), &mcp.ReadResourceParams{URI: skills.Results[0].URI})
	if err != nil {
		a.t.Fatal(err)
	}
	return read.Contents[0].Text
}

func (a assistant) validate(draft string) []problem {
	a.t.Helper()
	var verdict struct{ Problems []problem }
	a.call("workflow", harness.Object{"action": "validate", "definition": draft}, &verdict)
	return verdict.Problems
}

func TestAClientDraftsAWorkflowAndAnOperatorRunsIt(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2026-07-28", "2025-11-25"} {
		t.Run(version, func(t *testing.T) {
			instance := harness.Start(t, harness.Options{Env: harness.StartSearXNG(t).Env})
			instance.Operator().CreateAgent(agent)
			instance.CLI("skills", "upload", filepath.Join(harness.Root(), "examples", "skills")).MustRun(t)
			session, err := connect(t, instance, instance.Operator().CreateKey("ada@example.test", "mcp.tools.write").Secret, version)
			if err != nil {
				t.Fatal(err)
			}
			client := assistant{session, t}

			assert.Contains(t, client.readSkill("write up an incident"), "name: incident-review")
			var web struct{ Results []struct{ Title string } }
			client.call("web_search", harness.Object{"query": "blameless reviews"}, &web)
			assert.Contains(t, fmt.Sprint(web), "About blameless reviews")

			refusal, failed := client.try("workflow", harness.Object{"action": "draft", "slug": "look-into", "definition": firstAttempt})
			if !failed {
				t.Fatalf("the first attempt was stored: %s", refusal)
			}
			assert.Contains(t, refusal, "nodes[1].tool", "nodes[1].arguments.query", "edges[2].to")
			var draft struct{ Version int }
			repaired := repair(firstAttempt, client.validate(firstAttempt))
			client.call("workflow", harness.Object{"action": "draft", "slug": "look-into", "definition": repaired}, &draft)

			if answer, failed := client.try("workflow", harness.Object{"action": "publish", "slug": "look-into", "expected_version": draft.Version}); !failed {
				t.Errorf("the client published: %s", answer)
			}
			run := instance.CLI("workflows", "run", "look-into", "symptom=slow backups")
			assert.Contains(t, run.Run(t).Stderr, "no published version")

			assert.Contains(t, instance.CLI("workflows", "get", "look-into").MustRun(t), repaired, "ada@example.test")
			instance.CLI("workflows", "publish", "look-into", "--version", fmt.Sprint(draft.Version), "--agent", agent).MustRun(t)
			assert.Contains(t, run.MustRun(t), "completed")

			var saved struct{ Text string }
			client.call("memory_get", harness.Object{"path": "incidents/reading.md"}, &saved)
			assert.Contains(t, saved.Text, "Read About slow backups.")
		})
	}
}
