package dashboard

import (
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

// These limits bound the tools tab. A tool's definition can be of any length, and is several times longer as HTML.
const (
	maxToolText   = 32 << 10  // for a description, and separately for a schema
	maxToolChange = 256 << 10 // for a held tool's changed values, old and new together
	maxToolsPage  = 512 << 10 // a page ends after the tool that reaches this size
)

type toolsPage struct {
	mcpclient.Failure

	Server     mcpclient.Server
	Tools      []toolView
	NextCursor string
}

// A toolView is a tool ready for display, truncated to the limits above.
type toolView struct {
	Name, RegistryName  string
	Description, Schema string
	// Truncated is set if the description or the schema was cut short.
	Truncated bool

	Held    bool
	Changes []toolChange
	// Digest is what the approval form sends. It is set only if Changes shows the whole change.
	Digest string
	// ChangeTooLong is set if an admin has to read the change elsewhere.
	ChangeTooLong bool
}

type toolChange struct {
	Path  string
	Lines []diffLine
}

func (s serverPages) tools(r *Request, server mcpclient.Server) error {
	tools, err := s.servers.Tools(r.Context(), r.Principal, server.ID)
	if err != nil {
		return err
	}
	page := toolsPage{Failure: tools.Failure}
	page.Server, err = s.servers.Get(r.Context(), r.Principal, server.ID) // listing the tools may have changed its status
	if err != nil {
		return err
	}
	page.Tools, page.NextCursor = pageOfTools(tools.Tools, r.Pagination().Cursor)
	return r.Render("server-tools", page.Server.Name, page)
}

// toolCursor orders tools by name, with the held ones first.
func toolCursor(tool mcpclient.Tool) string {
	if tool.Held {
		return "0" + tool.Name
	}
	return "1" + tool.Name
}

// pageOfTools returns the tools after cursor that fit on one page, and the next page's cursor.
func pageOfTools(tools []mcpclient.Tool, cursor string) (page []toolView, next string) {
	tools = slices.DeleteFunc(tools, func(tool mcpclient.Tool) bool { return toolCursor(tool) <= cursor })
	slices.SortFunc(tools, func(a, b mcpclient.Tool) int { return strings.Compare(toolCursor(a), toolCursor(b)) })
	budget := maxToolsPage
	for i, tool := range tools {
		if i == pageSize || budget <= 0 {
			return page, toolCursor(tools[i-1])
		}
		item := newToolView(tool)
		page, budget = append(page, item), budget-len(item.Description)-len(item.Schema)-min(changeSize(tool), maxToolChange)
	}
	return page, ""
}

func newToolView(tool mcpclient.Tool) toolView {
	item := toolView{
		Name: tool.Name, RegistryName: tool.RegistryName, Held: tool.Held,
		Description: text.Truncate(tool.Description, maxToolText), Truncated: max(len(tool.Description), len(tool.InputSchema)) > maxToolText,
	}
	if len(tool.InputSchema) > maxToolText {
		item.Schema = text.Truncate(string(tool.InputSchema[:maxToolText]), maxToolText)
	} else {
		item.Schema = indentJSON(tool.InputSchema)
	}
	if changes, complete := diffTool(tool); complete {
		item.Changes, item.Digest = changes, tool.Digest
	} else {
		item.ChangeTooLong = true
	}
	return item
}

// diffTool returns the diffs of a held tool's changed values, or false if any would be truncated.
func diffTool(tool mcpclient.Tool) (changes []toolChange, complete bool) {
	if changeSize(tool) > maxToolChange {
		return nil, false
	}
	for _, difference := range tool.Difference {
		lines := diffTexts(text.EscapeInvisible(indentJSON(difference.Approved)), text.EscapeInvisible(indentJSON(difference.Offered)))
		if slices.Contains(lines, truncatedLine) {
			return nil, false
		}
		changes = append(changes, toolChange{text.EscapeInvisible(difference.Path), lines})
	}
	return changes, true
}

func changeSize(tool mcpclient.Tool) (size int) {
	for _, difference := range tool.Difference {
		size += len(difference.Path) + len(difference.Approved) + len(difference.Offered)
	}
	return size
}

func (s serverPages) approve(r *Request, server string) (string, error) {
	seen := mcpclient.ReviewedChange{Name: r.Text("tool"), Digest: r.Field("digest")}
	_, err := s.servers.Approve(r.Context(), r.Principal, server, mcpclient.Approval{Tools: []mcpclient.ReviewedChange{seen}})
	return "Approved. " + seen.Name + " can be called again.", err
}
