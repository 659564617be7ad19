package app

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/oauth"
)

func (a *App) newDashboard() (*dashboard.Dashboard, error) {
	return dashboard.New(dashboard.Options{
		DB: a.db, PublicURL: a.config.PublicURL, Proxies: a.config.TrustedProxies, Gate: a.gate, Logger: a.Logger,
	})
}

// addAccounts adds signing in, and the pages that belong to no feature.
func (a *App) addAccounts() {
	a.accounts = account.New(a.db, a.tenants, account.Options{
		PublicURL: a.config.PublicURL, GatewayToken: access.Secret(a.config.GatewayToken), OIDC: a.config.OIDC,
	})
	a.chores = append(a.chores, a.accounts.Prune, a.dashboard.Prune)
	a.api.Accounts(a.accounts)
	a.dashboard.Accounts(a.accounts)
	a.dashboard.Keys(apikey.New(a.db), a.tenants)
	a.dashboard.Members(a.tenants)
	a.dashboard.Audit()
}

// addPages adds the pages of the features.
func (a *App) addPages() {
	a.dashboard.Traces(a.traces)
	a.dashboard.Memory(a.managed.Memory)
	a.dashboard.Skills(a.managed.Skills)
	a.dashboard.Workflows(a.managed.Workflows)
	a.dashboard.Servers(a.servers, a.serverOAuth)
	a.dashboard.Providers(a.managed.Providers)
	a.dashboard.Agents(a.tenants, a.managed.Providers)
	a.dashboard.Chat(a.turns, a.tenants, a.managed.Providers)
}

func (a *App) mcpPage() http.Handler {
	about := dashboard.MCP{URL: a.publicURL(), Routes: a.mcpRoutes(), Tools: &a.tools, OAuth: a.config.OAuth}
	if a.config.Workspace.Enabled {
		about.WorkspaceURL = a.workspaceURL()
	}
	return a.dashboard.MCP(about)
}

func (a *App) mcpRoutes() []dashboard.Route {
	return []dashboard.Route{
		{Title: "Public MCP", Path: mcpserver.Path, Setting: "GOCLAW_MCP_PUBLIC_ENABLED", On: a.config.Public.Enabled},
		{Title: "Public MCP, deprecated path", Path: mcpserver.LegacyPath, Setting: "GOCLAW_MCP_PUBLIC_ENABLED", On: a.config.Public.Enabled},
		{Title: "Workspace MCP", Path: mcpserver.WorkspacePath, Setting: "GOCLAW_MCP_WORKSPACE_ENABLED", On: a.config.Workspace.Enabled},
		{Title: "Workspace MCP, edits", Path: mcpserver.WorkspacePath, Setting: "GOCLAW_MCP_WORKSPACE_CONFIG_WRITE", On: a.config.Workspace.ConfigWrite, MembersOnly: true},
		{Title: "OAuth sign-in", Path: oauth.AuthorizePath, Setting: "GOCLAW_MCP_PUBLIC_OAUTH_ENABLED", On: a.config.OAuth},
	}
}

// ClaimLink makes the one-time link for the first owner. The error is
// account.ErrClaimed once there is one.
func (a *App) ClaimLink(ctx context.Context) (account.Link, error) { return a.accounts.ClaimLink(ctx) }
