package app

import (
	"cmp"
	"io"
	"net/http"

	"github.com/go-chi/chi/v5"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

func (a *App) routes() http.Handler {
	page := a.mcpPage()
	origins := append(httpx.Origins{a.config.PublicURL}, a.config.AllowedOrigins...)

	router := chi.NewRouter()
	router.Use(httpx.AnswerEarly, a.mcpPaths(origins, page))
	router.NotFound(httpx.NotFound)
	router.MethodNotAllowed(httpx.NotFound)
	router.Handle("/app/*", a.dashboard)
	if a.config.OIDC.Issuer != "" {
		router.Method(http.MethodGet, account.CallbackPath, a.dashboard.OIDCCallback())
	}
	router.Handle("/v1/*", origins.Guard(a.api))
	router.Method(http.MethodGet, oauthclient.CallbackPath, a.dashboard.ServerCallback(a.serverOAuth)) // browsers come to it from other sites
	router.Get("/metrics", a.serveMetrics())
	a.oauthRoutes(router, origins)
	for path, handler := range map[string]http.HandlerFunc{"/": page.ServeHTTP, "/health": healthy, "/readyz": a.ready} {
		router.Get(path, handler)
		router.Head(path, handler)
	}
	return router
}

// mcpPaths serves the MCP paths ahead of the router, for every method there is.
// It compares the path as it was sent, so no other spelling reaches them.
func (a *App) mcpPaths(origins httpx.Origins, page http.Handler) func(http.Handler) http.Handler {
	var canonical, legacy http.Handler = http.HandlerFunc(httpx.NotFound), http.HandlerFunc(httpx.NotFound)
	if a.config.Public.Enabled {
		canonical = origins.Guard(a.public)
		legacy = mcpserver.Deprecated(canonical)
	}
	var workspace http.Handler = http.HandlerFunc(httpx.NotFound)
	if a.config.Workspace.Enabled {
		workspace = origins.Guard(a.workspace)
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch path := r.URL.EscapedPath(); {
			case path == mcpserver.Path:
				canonical.ServeHTTP(w, r)
			case path == mcpserver.WorkspacePath:
				workspace.ServeHTTP(w, r)
			case path == mcpserver.LegacyPath && mcpserver.IsPageLoad(r):
				page.ServeHTTP(w, r)
			case path == mcpserver.LegacyPath:
				legacy.ServeHTTP(w, r)
			default:
				next.ServeHTTP(w, r)
			}
		})
	}
}

func healthy(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	io.WriteString(w, `{"status":"ok"}`) //nolint:errcheck // only a client that has gone fails it
}

// ready is not reached while the runtime drains.
func (a *App) ready(w http.ResponseWriter, r *http.Request) {
	if err := cmp.Or(a.authenticator.Ping(), a.db.Writable(), a.traces.Failure()); err != nil {
		told, _ := db.Explain(err)
		httpx.Fail(w, told)
		return
	}
	healthy(w, r)
}
