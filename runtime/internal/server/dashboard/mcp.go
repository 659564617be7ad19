package dashboard

import (
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/server/clientconfig"
)

// Route is a path that a setting turns on.
type Route struct {
	Title, Path, Setting string
	On                   bool
	// MembersOnly marks a state that no request from outside would reveal.
	MembersOnly bool
}

// MCP is what the MCP page describes.
type MCP struct {
	// URL is the public endpoint's, which is the first of Routes.
	URL    string
	Routes []Route
	OAuth  bool // whether clients can sign in without a key
	Tools  *tool.Registry
	// WorkspaceURL is empty while that endpoint is off.
	WorkspaceURL string
}

// MCP adds each workspace's first page, which tells how to connect a client, and
// returns it for /mcp. Signed out, it shows only what any request would reveal.
func (d *Dashboard) MCP(about MCP) http.Handler {
	show := func(v *Visit) error {
		return v.Render("mcp", "MCP", struct {
			MCP

			Snippets, SignInSnippets []clientconfig.Snippet
			Offers                   []tool.Offer
		}{about, clientconfig.All(about.URL, "", clientconfig.Key), clientconfig.All(about.URL, "", clientconfig.OAuth), about.Tools.List(tool.Public, v.Principal.Scopes)})
	}
	d.Get("/", show)
	return d.Public(func(v *Visit) error {
		if v.Session.LoginID != "" && v.hasConsole() {
			v.enter(v.lastWorkspace())
		}
		return show(v)
	})
}
