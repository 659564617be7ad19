package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// GetServerOAuthConfig returns how Dewee signs in to a server.
func (c *Client) GetServerOAuthConfig(ctx context.Context, server string) (oauthclient.ConfigResult, error) {
	return call[oauthclient.ConfigResult](ctx, c, http.MethodGet, route("/v1/mcp/servers/{server}/oauth/config", server), nil)
}

// SetServerOAuthConfig replaces a server's OAuth settings.
func (c *Client) SetServerOAuthConfig(ctx context.Context, server string, req api.OAuthConfigRequest) (oauthclient.ConfigResult, error) {
	return call[oauthclient.ConfigResult](ctx, c, http.MethodPut, route("/v1/mcp/servers/{server}/oauth/config", server), req)
}

// StartServerOAuth begins a sign-in, and returns the link for the browser.
func (c *Client) StartServerOAuth(ctx context.Context, server string) (oauthclient.StartResult, error) {
	return call[oauthclient.StartResult](ctx, c, http.MethodPost, route("/v1/mcp/servers/{server}/oauth/start", server), nil)
}

// GetServerOAuthStatus returns whether a server has a token, and for which scopes.
func (c *Client) GetServerOAuthStatus(ctx context.Context, server string) (oauthclient.Status, error) {
	return call[oauthclient.Status](ctx, c, http.MethodGet, route("/v1/mcp/servers/{server}/oauth/status", server), nil)
}

// RevokeServerOAuthToken deletes a server's token, and asks its issuer to revoke it.
func (c *Client) RevokeServerOAuthToken(ctx context.Context, server string) (oauthclient.RevokeResult, error) {
	return call[oauthclient.RevokeResult](ctx, c, http.MethodDelete, route("/v1/mcp/servers/{server}/oauth/token", server), nil)
}
