package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

// OAuth adds the routes for connected apps and pre-registered clients.
func (a *API) OAuth(grants *authserver.Service) {
	type appPath struct {
		ID string `path:"id" doc:"The app's id or prefix."`
	}
	type clientPath struct {
		ID string `path:"id"`
	}
	handle(a, route{method: http.MethodGet, path: "/v1/oauth/apps", summary: "List connected apps"},
		func(ctx context.Context, c access.Caller, page *db.Page) (authserver.Apps, error) {
			return grants.Apps(ctx, c.Principal, *page)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/oauth/apps/{id}/disconnect", summary: "Disconnect an app", scope: access.OperatorRead},
		func(ctx context.Context, c access.Caller, in *appPath) (authserver.App, error) {
			return grants.Disconnect(ctx, c.Principal, in.ID)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/oauth/clients", summary: "Register an OAuth client", status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *body[authserver.NewClient]) (authserver.IssuedClient, error) {
			return grants.CreateClient(ctx, c.Principal, in.Body)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/oauth/clients", summary: "List OAuth clients"},
		func(ctx context.Context, c access.Caller, page *db.Page) (authserver.Clients, error) {
			return grants.Clients(ctx, c.Principal, *page)
		})
	handle(a, route{method: http.MethodDelete, path: "/v1/oauth/clients/{id}", summary: "Delete an OAuth client"},
		func(ctx context.Context, c access.Caller, in *clientPath) (authserver.Client, error) {
			return grants.DeleteClient(ctx, c.Principal, in.ID)
		})
}
