package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
)

// Keys adds the routes for API keys.
func (a *API) Keys(keys *apikey.Service) {
	type keyPath struct {
		ID string `path:"id" doc:"The key's id, or self."`
	}
	handle(a, route{method: http.MethodPost, path: "/v1/api-keys", summary: "Create a key", scope: access.OperatorWrite, status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *body[apikey.NewKey]) (apikey.KeyWithSecret, error) {
			return keys.Create(ctx, c.Principal, in.Body)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/api-keys", summary: "List keys"},
		func(ctx context.Context, c access.Caller, page *db.Page) (apikey.List, error) {
			return keys.List(ctx, c.Principal, *page)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/api-keys/{id}/revoke", summary: "Revoke a key", scope: access.OperatorRead},
		func(ctx context.Context, c access.Caller, in *keyPath) (apikey.Key, error) {
			return keys.Revoke(ctx, c.Principal, in.ID)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/api-keys/{id}/rotate", summary: "Rotate a key", scope: noScopeNeeded},
		func(ctx context.Context, c access.Caller, in *keyPath) (apikey.KeyWithSecret, error) {
			return keys.Rotate(ctx, c.Principal, in.ID)
		})
}
