package api

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// ServerFinder looks up an external server in the caller's workspace. ref is the server's id or name.
type ServerFinder func(ctx context.Context, p access.Principal, ref string) (oauthclient.Server, error)

// OAuthConfigRequest replaces a server's OAuth settings.
type OAuthConfigRequest struct {
	oauthclient.Config
	db.Precondition
}

// ServerOAuth adds the routes for signing in to external servers.
func (a *API) ServerOAuth(service *oauthclient.Service, find ServerFinder) {
	const path = "/v1/mcp/servers/{server}/oauth/"
	type configInput struct {
		Server string `path:"server" doc:"The server's id or name."`
		Body   OAuthConfigRequest
	}
	handle(a, route{method: http.MethodPut, path: path + "config", summary: "Configure OAuth for a server"},
		func(ctx context.Context, c access.Caller, in *configInput) (oauthclient.ConfigResult, error) {
			server, err := find(ctx, c.Principal, in.Server)
			if err != nil {
				return oauthclient.ConfigResult{}, err
			}
			return service.Configure(ctx, c.Principal, server, in.Body.Config, in.Body.Precondition)
		})
	handleOAuth(a, route{method: http.MethodGet, path: path + "config", summary: "Get the OAuth configuration of a server"}, find, service.Config)
	handleOAuth(a, route{method: http.MethodPost, path: path + "start", summary: "Start signing in to a server"}, find, service.Start)
	handleOAuth(a, route{method: http.MethodGet, path: path + "status", summary: "Get the OAuth status of a server"}, find, service.Status)
	handleOAuth(a, route{method: http.MethodDelete, path: path + "token", summary: "Revoke the OAuth token of a server"}, find, service.Revoke)

	// This route is not authenticated: authorization servers fetch it, and they have no Dewee credential.
	a.router.Get(oauthclient.MetadataPath+"{tenant:[0-9a-f-]{36}}", oauthClientMetadata(service))
}

// handleOAuth adds a route whose only input is the server in its path.
func handleOAuth[Out any](a *API, r route, find ServerFinder, run func(context.Context, access.Principal, oauthclient.Server) (Out, error)) {
	type input struct {
		Server string `path:"server" doc:"The server's id or name."`
	}
	handle(a, r, func(ctx context.Context, c access.Caller, in *input) (out Out, err error) {
		server, err := find(ctx, c.Principal, in.Server)
		if err != nil {
			return out, err
		}
		return run(ctx, c.Principal, server)
	})
}

func oauthClientMetadata(service *oauthclient.Service) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "public, max-age=3600")
		json.MarshalWrite(w, service.ClientMetadata(chi.URLParam(r, "tenant"))) //nolint:errcheck // fails only if the client has gone
	}
}
