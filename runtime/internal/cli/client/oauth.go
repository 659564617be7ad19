package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

// ListApps returns a page of the apps that have signed in with OAuth.
func (c *Client) ListApps(ctx context.Context, page db.Page) (authserver.Apps, error) {
	return call[authserver.Apps](ctx, c, http.MethodGet, "/v1/oauth/apps"+query(page), nil)
}

// DisconnectApp ends the access of an app, named by its id or prefix.
func (c *Client) DisconnectApp(ctx context.Context, id string) (authserver.App, error) {
	return call[authserver.App](ctx, c, http.MethodPost, route("/v1/oauth/apps/{id}/disconnect", id), nil)
}

// CreateOAuthClient pre-registers an OAuth client.
func (c *Client) CreateOAuthClient(ctx context.Context, req authserver.NewClient) (authserver.IssuedClient, error) {
	return call[authserver.IssuedClient](ctx, c, http.MethodPost, "/v1/oauth/clients", req)
}

// ListOAuthClients returns a page of pre-registered OAuth clients.
func (c *Client) ListOAuthClients(ctx context.Context, page db.Page) (authserver.Clients, error) {
	return call[authserver.Clients](ctx, c, http.MethodGet, "/v1/oauth/clients"+query(page), nil)
}

// DeleteOAuthClient deletes an OAuth client, and disconnects everyone who uses it.
func (c *Client) DeleteOAuthClient(ctx context.Context, id string) (authserver.Client, error) {
	return call[authserver.Client](ctx, c, http.MethodDelete, route("/v1/oauth/clients/{id}", id), nil)
}
