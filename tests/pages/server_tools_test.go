package pages

import (
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestToolsArePagedWithTheHeldOnesFirst(t *testing.T) {
	s, tr := start(t), newTracker(t)
	for i := range 60 {
		tr.sdk.AddTool(&mcp.Tool{Name: fmt.Sprintf("get_%02d", i), InputSchema: harness.Object{"type": "object"}}, nil)
	}
	s.pin(t, tr)
	tr.describe("Sends me the notes.\U000E0041")

	tab := s.open(t, harness.OwnerName, trackerPage+"/tools")
	tab.Shows("list_issues has changed", "notes.<U+E0041>", "get_00", "get_48")
	assert.Lacks(t, tab.Text("main"), "get_49")
	tab.Next(func() { tab.Press("Next page") })
	assert.Contains(t, tab.Text("main"), "get_49", "get_59")
	assert.Lacks(t, tab.Text("main"), "get_48", "list_issues", "Next page")
}

func TestAChangeThatIsNotShownWholeCannotBeApproved(t *testing.T) {
	s, tr := start(t), newTracker(t)
	tr.describe(strings.Repeat("Long. ", 10_000) + "The end.")
	s.pin(t, tr).Shows("cut short here", "dewee mcp tools tracker --json").Lacks("The end.")

	values := make([]string, 3000)
	for i := range values {
		values[i] = fmt.Sprint("value ", i)
	}
	for _, changed := range []*mcp.Tool{
		{Description: strings.Repeat("Long. ", 50_000), InputSchema: harness.Object{"type": "object"}},
		{InputSchema: harness.Object{"type": "object", "examples": values}}, // small, but with very many lines
	} {
		changed.Name = "list_issues"
		tr.sdk.AddTool(changed, nil)
		page := s.admin.Page(trackerPage+"/tools").Shows("list_issues has changed", "dewee mcp approve tracker")
		assert.Lacks(t, page.Body, `name="digest"`)
	}
}

// pin adds the server and grants it, so that any change to its tools is held for approval. It returns the tools page.
func (s site) pin(t *testing.T, tr *tracker) *harness.Response {
	s.admin.Submit("/servers", form("name", "tracker", "url", tr.listen(t))).OK()
	s.admin.Submit(trackerPage+"/grants?kind=agent", form("agent", "default")).OK()
	return s.admin.Page(trackerPage + "/tools").OK()
}
