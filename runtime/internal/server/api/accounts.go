package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
)

// Accounts adds the routes that make invitations and reset links.
func (a *API) Accounts(accounts *account.Service) {
	type memberPath struct {
		UserID string `path:"user_id"`
	}
	handle(a, route{method: http.MethodPost, path: "/v1/invitations", summary: "Invite a person", status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *body[account.Invitation]) (account.Link, error) {
			return accounts.Invite(ctx, c.Principal, in.Body)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/members/{user_id}/reset-link", summary: "Make a password reset link", status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *memberPath) (account.Link, error) {
			return accounts.CreateResetLink(ctx, c.Principal, in.UserID)
		})
}
