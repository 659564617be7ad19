package account

import (
	"context"
	"database/sql"
	"errors"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// CreateResetLink returns a link for setting a new password. The old password works until the link is used.
func (s *Service) CreateResetLink(ctx context.Context, p access.Principal, userID string) (link Link, err error) {
	err = s.tenants.WriteAsAdmin(ctx, p, func(tx *db.Tx) error {
		member, _, err := s.checkReset(ctx, tx, p, userID)
		if err != nil {
			return err
		}
		if link, err = s.createLink(ctx, tx, p, PurposeReset, member); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "login.reset_link", member.UserID)
	})
	return link, err
}

// checkReset checks that p may reset a member's password. It returns the member, and locks their login.
func (s *Service) checkReset(ctx context.Context, tx *db.Tx, p access.Principal, userID string) (member tenant.Member, loginID string, err error) {
	if member, err = findLinkTarget(ctx, tx, p, userID); err != nil {
		return member, "", err
	}
	err = tx.GetContext(ctx, &loginID, `
		SELECT l.id FROM login_members j JOIN logins l ON l.id = j.login_id
		WHERE j.tenant_id = $1 AND j.user_id = $2 AND l.issuer = ''`, p.TenantID, member.UserID)
	if errors.Is(err, sql.ErrNoRows) {
		return member, "", fault.Conflict("%q has no password to reset; invite them", member.UserID)
	}
	if err != nil {
		return member, "", err
	}
	if _, err := lockLogin(ctx, tx, loginID); err != nil {
		return member, "", err
	}
	workspaces, err := loginWorkspaces(ctx, tx, loginID)
	switch {
	case err != nil:
	case len(workspaces) > 1 && !p.Operator:
		err = gatewayTokenError(ctx, tx, PurposeReset, p.TenantID, member.UserID, "has a login that also reaches another workspace")
	case !p.CanSee(member.UserID):
		err = s.checkNoPrivateData(ctx, tx, PurposeReset, p.TenantID, member.UserID)
	}
	return member, loginID, err
}

func loginWorkspaces(ctx context.Context, tx *db.Tx, loginID string) (workspaces []Workspace, err error) {
	err = tx.SelectContext(ctx, &workspaces, `
		SELECT m.tenant_id AS id, m.user_id, m.role
		FROM login_members j JOIN members m ON m.tenant_id = j.tenant_id AND m.user_id = j.user_id
		WHERE j.login_id = $1 ORDER BY m.tenant_id`, loginID)
	return workspaces, err
}

// ResetPassword redeems a reset link, sets the password, and returns a new session's secret. It also ends
// the person's sessions, keys and connected apps. The link may have handed the login to someone
// else, and the previous owner must not keep access to what the new one stores.
func (s *Service) ResetPassword(ctx context.Context, code access.Secret, password string) (secret access.Secret, err error) {
	info, hash, err := s.hashLinkPassword(ctx, PurposeReset, code, password)
	if err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		creator, err := redeemLink(ctx, tx, info, code)
		if err != nil {
			return err
		}
		_, loginID, err := s.checkReset(ctx, tx, creator, info.Workspace.UserID)
		if err != nil {
			return linkCreatorError(err)
		}
		if err := redactTracesOnRedeem(ctx, tx, creator, info.Workspace.UserID); err != nil {
			return err
		}
		if err := s.setPassword(ctx, tx, loginID, hash, ""); err != nil {
			return err
		}
		if secret, err = startSession(ctx, tx, loginID); err != nil {
			return err
		}
		return s.revokeCredentials(ctx, tx, loginID)
	})
	return secret, err
}

func (s *Service) revokeCredentials(ctx context.Context, tx *db.Tx, loginID string) error {
	workspaces, err := loginWorkspaces(ctx, tx, loginID)
	if err != nil {
		return err
	}
	for _, workspace := range workspaces {
		if err := s.tenants.RevokeCredentials(ctx, tx, workspace.ID, workspace.UserID); err != nil {
			return err
		}
		if err := audit.Record(ctx, tx, workspace.Principal(), "login.reset", workspace.UserID); err != nil {
			return err
		}
	}
	return nil
}
