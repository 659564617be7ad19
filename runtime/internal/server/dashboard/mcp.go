package dashboard

import (
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/server/clientconfig"
)

// RouteStatus is a row in the MCP page's table: a path, and the setting that turns it on.
type RouteStatus struct {
	Title, Path, Setting string
	On                   bool
	// MembersOnly shows the row only inside a workspace. Set it if anonymous requests cannot discover the setting.
	MembersOnly bool
}

// MCPInfo holds what the MCP page shows about this instance.
type MCPInfo struct {
	// URL is the public endpoint's URL. That endpoint must be the first of Routes.
	URL    string
	Routes []RouteStatus
	OAuth  bool // whether clients can sign in without a key
	Tools  *tool.Registry
	// WorkspaceURL is empty while the workspace endpoint is off.
	WorkspaceURL string
}

// MCP adds each workspace's home page, which explains how to connect a client. It also returns the page as a handler
// for / and /mcp. A signed-out visitor sees only what anonymous requests would reveal.
func (d *Dashboard) MCP(info MCPInfo) http.Handler {
	show := func(r *Request) error {
		return r.Render("mcp", "MCP", struct {
			MCPInfo

			Snippets, SignInSnippets []clientconfig.Snippet
			Offers                   []tool.Offer
		}{info, clientconfig.All(info.URL, "", clientconfig.Key), clientconfig.All(info.URL, "", clientconfig.OAuth), info.Tools.List(tool.Public, r.Principal.Scopes)})
	}
	d.Get("/", show)
	return d.Public(func(r *Request) error {
		if r.Session.LoginID != "" && r.hasConsole() {
			r.setWorkspace(r.lastWorkspace())
		}
		return show(r)
	})
}
