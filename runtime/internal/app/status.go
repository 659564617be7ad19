package app

import (
	"cmp"
	"io"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/oauth"
)

// mcpStatus describes the endpoints to the API.
func (a *App) mcpStatus() api.PublicStatus {
	limits := a.public.limits
	return api.PublicStatus{
		Enabled:          a.public.enabled,
		URL:              a.public.url,
		OAuth:            a.config.OAuth,
		ServerToken:      a.config.ServerToken != "",
		Redis:            a.redisState(),
		ProtocolVersions: mcpserver.ProtocolVersions,
		Limits: api.PublicLimits{
			MaxBodyBytes:            limits.MaxBodyBytes,
			RequestsPerMinute:       limits.RequestsPerMinute,
			Burst:                   limit.Burst(limits.RequestsPerMinute),
			MaxConcurrentToolCalls:  limits.MaxConcurrentToolCalls,
			MaxStreams:              limits.MaxStreams,
			ToolCallTimeoutSeconds:  limits.ToolCallTimeoutSeconds,
			FailuresPerMinute:       limits.FailuresPerMinute,
			GlobalFailuresPerMinute: limits.GlobalFailuresPerMinute,

			TenantRequestsPerMinute:      limits.TenantRequestsPerMinute,
			TenantMaxConcurrentToolCalls: limits.TenantMaxConcurrentToolCalls,
		},
		Tools: a.exportedTools(a.public),
		Workspace: api.WorkspaceStatus{
			Enabled:                a.workspace.enabled,
			ConfigWrite:            a.config.Workspace.ConfigWrite,
			URL:                    a.workspace.url,
			RequestsPerMinute:      a.workspace.limits.RequestsPerMinute,
			MaxConcurrentToolCalls: a.workspace.limits.MaxConcurrentToolCalls,
			Tools:                  a.exportedTools(a.workspace),
		},
	}
}

func (a *App) exportedTools(e *endpoint) (tools []api.ToolInfo) {
	for _, offer := range a.tools.List(e.surface, e.scopes) {
		tools = append(tools, api.ToolInfo{
			Name: offer.Spec().Name, Title: offer.Spec().Title, ReadOnly: offer.ReadOnly(), Actions: offer.Actions(),
		})
	}
	return tools
}

func (a *App) redisState() api.RedisState {
	switch {
	case a.redis == nil:
		return api.RedisOff
	case a.redis.Reachable():
		return api.RedisConnected
	default:
		return api.RedisUnavailable
	}
}

// mcpOverview describes the endpoints to the dashboard.
func (a *App) mcpOverview() dashboard.MCPInfo {
	about := dashboard.MCPInfo{URL: a.public.url, Tools: &a.tools, OAuth: a.config.OAuth}
	if a.workspace.enabled {
		about.WorkspaceURL = a.workspace.url
	}
	for _, e := range a.endpoints() {
		about.Routes = append(about.Routes, dashboard.RouteStatus{Title: e.title, Path: e.path, Setting: e.setting, On: e.enabled})
		if e.legacyPath != "" {
			about.Routes = append(about.Routes, dashboard.RouteStatus{Title: e.title + ", deprecated path", Path: e.legacyPath, Setting: e.setting, On: e.enabled})
		}
	}
	about.Routes = append(about.Routes,
		dashboard.RouteStatus{
			Title: a.workspace.title + ", edits", Path: a.workspace.path,
			Setting: "GOCLAW_MCP_WORKSPACE_CONFIG_WRITE", On: a.config.Workspace.ConfigWrite, MembersOnly: true,
		},
		dashboard.RouteStatus{Title: "OAuth sign-in", Path: oauth.AuthorizePath, Setting: "GOCLAW_MCP_PUBLIC_OAUTH_ENABLED", On: a.config.OAuth},
	)
	return about
}

func serveHealth(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	io.WriteString(w, `{"status":"ok"}`) //nolint:errcheck // it fails only if the client has gone
}

// serveReadiness is not reached while the runtime drains: drain.guard answers then.
func (a *App) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if err := cmp.Or(a.authenticator.Ping(), a.db.Writable(), a.traces.LastError()); err != nil {
		outage, _ := db.ToFault(err)
		httpx.WriteFault(w, outage)
		return
	}
	serveHealth(w, r)
}
