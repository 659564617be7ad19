package dashboard

import (
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

// A server chooses how long its definitions are, and a page makes them several times longer.
const (
	maxToolText   = 32 << 10  // of a description, and again of a schema
	maxToolChange = 256 << 10 // of a held tool's changed values, old and new together
	maxToolsPage  = 512 << 10 // a page ends with the tool that reaches it
)

type toolsPage struct {
	mcpclient.Failure

	Server     mcpclient.Server
	Tools      []shownTool
	NextCursor string
}

// A shownTool is as much of a tool as a page has room for.
type shownTool struct {
	Name, RegistryName  string
	Description, Schema string
	// Cut is set if the description or the schema goes on.
	Cut bool

	Held    bool
	Changes []toolChange
	// Digest approves the change. It is set only if all of that is in Changes.
	Digest string
	// ChangeTooLong is set if an admin has to read the change elsewhere.
	ChangeTooLong bool
}

type toolChange struct {
	Path  string
	Lines []changedLine
}

func (s serverPages) tools(v *Visit, server mcpclient.Server) error {
	tools, err := s.servers.Tools(v.Context(), v.Principal, server.ID)
	if err != nil {
		return err
	}
	page := toolsPage{Failure: tools.Failure}
	page.Server, err = s.servers.Get(v.Context(), v.Principal, server.ID) // asking may have changed its state
	if err != nil {
		return err
	}
	page.Tools, page.NextCursor = pageOfTools(tools.Tools, v.Page().Cursor)
	return v.Render("server-tools", page.Server.Name, page)
}

// toolCursor orders tools by name, with the held ones first.
func toolCursor(tool mcpclient.Tool) string {
	if tool.Held {
		return "0" + tool.Name
	}
	return "1" + tool.Name
}

// pageOfTools shows the tools that follow a cursor, as far as there is room.
func pageOfTools(tools []mcpclient.Tool, cursor string) (page []shownTool, next string) {
	tools = slices.DeleteFunc(tools, func(tool mcpclient.Tool) bool { return toolCursor(tool) <= cursor })
	slices.SortFunc(tools, func(a, b mcpclient.Tool) int { return strings.Compare(toolCursor(a), toolCursor(b)) })
	room := maxToolsPage
	for i, tool := range tools {
		if i == pageSize || room <= 0 {
			return page, toolCursor(tools[i-1])
		}
		shown := showTool(tool)
		page, room = append(page, shown), room-len(shown.Description)-len(shown.Schema)-min(changeSize(tool), maxToolChange)
	}
	return page, ""
}

func showTool(tool mcpclient.Tool) shownTool {
	shown := shownTool{
		Name: tool.Name, RegistryName: tool.RegistryName, Held: tool.Held,
		Description: text.Clip(tool.Description, maxToolText), Cut: max(len(tool.Description), len(tool.InputSchema)) > maxToolText,
	}
	if len(tool.InputSchema) > maxToolText {
		shown.Schema = text.Clip(string(tool.InputSchema[:maxToolText]), maxToolText)
	} else {
		shown.Schema = indent(tool.InputSchema)
	}
	if changes, whole := showChanges(tool); whole {
		shown.Changes, shown.Digest = changes, tool.Digest
	} else {
		shown.ChangeTooLong = true
	}
	return shown
}

// showChanges gives all of a held tool's change, or none of it.
func showChanges(tool mcpclient.Tool) (changes []toolChange, whole bool) {
	if changeSize(tool) > maxToolChange {
		return nil, false
	}
	for _, difference := range tool.Difference {
		lines := compare(text.SpellOut(indent(difference.Approved)), text.SpellOut(indent(difference.Offered)))
		if slices.Contains(lines, cutLine) {
			return nil, false
		}
		changes = append(changes, toolChange{text.SpellOut(difference.Path), lines})
	}
	return changes, true
}

func changeSize(tool mcpclient.Tool) (size int) {
	for _, difference := range tool.Difference {
		size += len(difference.Path) + len(difference.Approved) + len(difference.Offered)
	}
	return size
}

func (s serverPages) approve(v *Visit, server string) (string, error) {
	seen := mcpclient.Seen{Name: v.Text("tool"), Digest: v.Field("digest")}
	_, err := s.servers.Approve(v.Context(), v.Principal, server, mcpclient.Approval{Tools: []mcpclient.Seen{seen}})
	return "Approved. " + seen.Name + " can be called again.", err
}
