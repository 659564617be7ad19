package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// ListGrants returns who may use a server's tools.
func (c *Client) ListGrants(ctx context.Context, server string) (mcpclient.GrantList, error) {
	return call[mcpclient.GrantList](ctx, c, http.MethodGet, route("/v1/mcp/servers/{server}/grants", server), nil)
}

// GrantToAgent lets an agent use a server's tools, replacing any earlier grant.
func (c *Client) GrantToAgent(ctx context.Context, server string, req api.GrantRequest) (mcpclient.Grant, error) {
	return call[mcpclient.Grant](ctx, c, http.MethodPost, route("/v1/mcp/servers/{server}/grants/agent", server), req)
}

// GrantToUser lets a user use a server's tools, replacing any earlier grant.
func (c *Client) GrantToUser(ctx context.Context, server string, req api.GrantRequest) (mcpclient.Grant, error) {
	return call[mcpclient.Grant](ctx, c, http.MethodPost, route("/v1/mcp/servers/{server}/grants/user", server), req)
}

// RevokeAgentGrant deletes an agent's grant.
func (c *Client) RevokeAgentGrant(ctx context.Context, server, agent string, cond db.PreconditionQuery) error {
	return c.exec(ctx, http.MethodDelete, route("/v1/mcp/servers/{server}/grants/agent/{holder}", server, agent)+query(cond))
}

// RevokeUserGrant deletes a user's grant.
func (c *Client) RevokeUserGrant(ctx context.Context, server, userID string, cond db.PreconditionQuery) error {
	return c.exec(ctx, http.MethodDelete, route("/v1/mcp/servers/{server}/grants/user/{holder}", server, userID)+query(cond))
}
