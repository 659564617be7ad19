package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// CreateTenant creates a workspace.
func (c *Client) CreateTenant(ctx context.Context, req tenant.NewTenant) (tenant.Tenant, error) {
	return call[tenant.Tenant](ctx, c, http.MethodPost, "/v1/tenants", req)
}

// ListTenants returns a page of workspaces.
func (c *Client) ListTenants(ctx context.Context, page db.Page) (tenant.List, error) {
	return call[tenant.List](ctx, c, http.MethodGet, "/v1/tenants"+query(page), nil)
}

// AddMember adds a person or a service to the workspace.
func (c *Client) AddMember(ctx context.Context, req tenant.NewMember) (tenant.Member, error) {
	return call[tenant.Member](ctx, c, http.MethodPost, "/v1/members", req)
}

// ListMembers returns a page of members.
func (c *Client) ListMembers(ctx context.Context, page db.Page) (tenant.MemberList, error) {
	return call[tenant.MemberList](ctx, c, http.MethodGet, "/v1/members"+query(page), nil)
}

// UpdateMember changes a member's role.
func (c *Client) UpdateMember(ctx context.Context, userID string, change tenant.MemberChange) (tenant.Member, error) {
	return call[tenant.Member](ctx, c, http.MethodPatch, route("/v1/members/{user_id}", userID), change)
}

// RemoveMember removes a member, and revokes their keys.
func (c *Client) RemoveMember(ctx context.Context, userID string, options tenant.RemovalOptions) (tenant.Removal, error) {
	return call[tenant.Removal](ctx, c, http.MethodDelete, route("/v1/members/{user_id}", userID)+query(options), nil)
}

// Invite creates the link by which a person joins.
func (c *Client) Invite(ctx context.Context, req account.Invitation) (account.Link, error) {
	return call[account.Link](ctx, c, http.MethodPost, "/v1/invitations", req)
}

// CreateResetLink creates the link by which a member chooses a new password.
func (c *Client) CreateResetLink(ctx context.Context, userID string) (account.Link, error) {
	return call[account.Link](ctx, c, http.MethodPost, route("/v1/members/{user_id}/reset-link", userID), nil)
}
