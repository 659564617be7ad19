package app

import (
	"github.com/go-chi/chi/v5"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
	"github.com/dewee-mcp/dewee/runtime/internal/server/oauth"
)

// addOAuth adds what is there whatever the switch says: the upkeep of grants, and the ways to end them.
func (a *App) addOAuth() {
	a.grants = authserver.New(a.db, a.config.PublicURL, egress.New(egress.Options{AllowedHosts: a.config.AllowedHosts}))
	a.holdings = append(a.holdings, authserver.Holding())
	a.chores = append(a.chores, a.grants.Prune)
	a.api.OAuth(a.grants)
	a.dashboard.Apps(a.grants, a.config.OAuth)
}

// protect lets clients sign in to an endpoint, if it and OAuth are both on, and returns its challenge.
func (a *App) protect(resource authserver.Resource, on bool) httpx.SignIn {
	if !on || !a.config.OAuth {
		return nil
	}
	a.grants.Protect(resource)
	return oauth.Challenge(a.config.PublicURL, resource)
}

// oauthRoutes comes after every call of protect.
func (a *App) oauthRoutes(router chi.Router, origins httpx.Origins) {
	if !a.config.OAuth {
		return
	}
	if len(a.grants.Resources()) == 0 {
		a.Logger.Warn("GOCLAW_MCP_PUBLIC_OAUTH_ENABLED is on, but no MCP endpoint is, so there is nothing to sign in to")
	}
	oauth.New(a.grants, a.config.TrustedProxies, a.Logger).Routes(router.With(origins.Guard))
	consent := a.dashboard.Consent(a.grants)
	router.Get(oauth.AuthorizePath, consent.ServeHTTP)
	router.Post(oauth.AuthorizePath, consent.ServeHTTP)
	a.dashboard.SignInRoutes(router, "/oauth")
}
