package mcpserver

import (
	"net/http"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// The paths of the public endpoint.
const (
	Path       = "/mcp/server"
	LegacyPath = "/mcp"
)

// WorkspacePath is the endpoint that manages a workspace.
const WorkspacePath = "/mcp/workspace"

// BridgePath is served only on the bridge's own listener.
const BridgePath = "/mcp/bridge"

// WithDeprecationHeaders wraps next, adding headers that mark LegacyPath as deprecated in favour of Path.
func WithDeprecationHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Deprecation", "@1791676800") // 2026-10-11T00:00:00Z, as RFC 9745 writes it
		w.Header().Set("Link", "<"+Path+`>; rel="successor-version"`)
		next.ServeHTTP(w, r)
	})
}

// IsPageLoad reports whether a request to LegacyPath is a browser loading the dashboard's MCP page, not an MCP call.
func IsPageLoad(r *http.Request) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	for name := range r.Header {
		if strings.HasPrefix(name, "Mcp-") {
			return false
		}
	}
	return httpx.Accepts(r, "text/html") && !httpx.AcceptsEvents(r) && access.Bearer(r) == ""
}
