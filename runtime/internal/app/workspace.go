package app

import (
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/admintools"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

func (a *App) addWorkspaceTools() {
	a.managed.DB, a.managed.Tenants, a.managed.Servers, a.managed.Traces = a.db, a.tenants, a.servers, a.traces
	a.tools.Add(admintools.Tools(a.managed, a.config)...)
}

func (a *App) workspaceEndpoint() *mcpserver.Endpoint {
	limits := a.config.Public
	limits.RequestsPerMinute = a.config.Workspace.RequestsPerMinute
	limits.MaxConcurrentToolCalls = a.config.Workspace.MaxConcurrentToolCalls
	limits.TenantRequestsPerMinute, limits.TenantMaxConcurrentToolCalls = 0, 0
	return mcpserver.New(mcpserver.Options{
		Authenticate: mcpserver.ByBearer(a.admitToWorkspace),
		Instructions: admintools.Instructions,
		SignIn:       a.protect(authserver.Resource{Path: mcpserver.WorkspacePath, Scopes: a.workspaceScopes()}, a.config.Workspace.Enabled),
		Surface:      tool.Workspace,
		Tools:        &a.tools,
		Limits:       limits,
		Redis:        a.redis,
		Channel:      trace.ChannelWorkspaceMCP,
		Traces:       a.traces,
		Proxies:      a.config.TrustedProxies,
		Version:      a.Version,
		Logger:       a.Logger,
	})
}

func (a *App) workspaceURL() string { return a.config.PublicURL + mcpserver.WorkspacePath }

func (a *App) workspaceStatus() api.WorkspaceStatus {
	settings := a.config.Workspace
	return api.WorkspaceStatus{
		Enabled:                settings.Enabled,
		ConfigWrite:            settings.ConfigWrite,
		URL:                    a.workspaceURL(),
		RequestsPerMinute:      settings.RequestsPerMinute,
		MaxConcurrentToolCalls: settings.MaxConcurrentToolCalls,
		Tools:                  a.exportedTools(tool.Workspace, a.workspaceScopes()),
	}
}

// workspaceScopes are the scopes that have an effect on the workspace endpoint.
func (a *App) workspaceScopes() access.Scopes {
	if a.config.Workspace.ConfigWrite {
		return access.WorkspaceScopes
	}
	return access.WorkspaceScopes &^ access.WorkspaceConfigure
}

// admitToWorkspace leaves a caller no other scope, so that one rule hides a tool
// whether it is the key, the role or the switch that forbids it.
func (a *App) admitToWorkspace(secret access.Secret, agent string) (access.Caller, error) {
	caller, err := a.authenticator.WorkspaceMCP(secret, agent)
	caller.Scopes &= a.workspaceScopes()
	return caller, err
}
