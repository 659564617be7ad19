package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// GetUserCredentials returns the names of a user's secrets for a server. An empty userID means the caller.
func (c *Client) GetUserCredentials(ctx context.Context, server, userID string) (mcpclient.StoredCredentials, error) {
	path := route("/v1/mcp/servers/{server}/user-credentials", server) + query(api.UserCredentialsPath{UserID: userID})
	return call[mcpclient.StoredCredentials](ctx, c, http.MethodGet, path, nil)
}

// SetUserCredentials replaces all of a user's secrets for a server.
func (c *Client) SetUserCredentials(ctx context.Context, server, userID string, req api.CredentialsRequest) (mcpclient.StoredCredentials, error) {
	path := route("/v1/mcp/servers/{server}/user-credentials", server) + query(api.UserCredentialsPath{UserID: userID})
	return call[mcpclient.StoredCredentials](ctx, c, http.MethodPut, path, req)
}

// UpdateUserCredentials changes the user's secrets that are named in change, and keeps the others.
func (c *Client) UpdateUserCredentials(ctx context.Context, server, userID string, change api.CredentialsChange) (mcpclient.StoredCredentials, error) {
	path := route("/v1/mcp/servers/{server}/user-credentials", server) + query(api.UserCredentialsPath{UserID: userID})
	return call[mcpclient.StoredCredentials](ctx, c, http.MethodPatch, path, change)
}

// DeleteUserCredentials deletes a user's secrets for a server.
func (c *Client) DeleteUserCredentials(ctx context.Context, server, userID string, cond db.PreconditionQuery) error {
	path := route("/v1/mcp/servers/{server}/user-credentials", server) + query(api.UserCredentialsPath{UserID: userID}, cond)
	return c.exec(ctx, http.MethodDelete, path)
}

// GetChannelCredentials returns the names of a channel's secrets for a server.
func (c *Client) GetChannelCredentials(ctx context.Context, server, channel string) (mcpclient.StoredCredentials, error) {
	path := route("/v1/mcp/servers/{server}/context-credentials/{channel}", server, channel)
	return call[mcpclient.StoredCredentials](ctx, c, http.MethodGet, path, nil)
}

// SetChannelCredentials replaces all of a channel's secrets for a server.
func (c *Client) SetChannelCredentials(ctx context.Context, server, channel string, req api.CredentialsRequest) (mcpclient.StoredCredentials, error) {
	path := route("/v1/mcp/servers/{server}/context-credentials/{channel}", server, channel)
	return call[mcpclient.StoredCredentials](ctx, c, http.MethodPut, path, req)
}

// UpdateChannelCredentials changes the channel's secrets that are named in change, and keeps the others.
func (c *Client) UpdateChannelCredentials(ctx context.Context, server, channel string, change api.CredentialsChange) (mcpclient.StoredCredentials, error) {
	path := route("/v1/mcp/servers/{server}/context-credentials/{channel}", server, channel)
	return call[mcpclient.StoredCredentials](ctx, c, http.MethodPatch, path, change)
}

// DeleteChannelCredentials deletes a channel's secrets for a server.
func (c *Client) DeleteChannelCredentials(ctx context.Context, server, channel string, cond db.PreconditionQuery) error {
	path := route("/v1/mcp/servers/{server}/context-credentials/{channel}", server, channel) + query(cond)
	return c.exec(ctx, http.MethodDelete, path)
}
