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

// ResetLink makes the link by which a member chooses a new password. The old one works until then.
func (s *Service) ResetLink(ctx context.Context, p access.Principal, userID string) (link Link, err error) {
	err = s.tenants.Administer(ctx, p, func(tx *db.Tx) error {
		member, _, err := s.mayReset(ctx, tx, p, userID)
		if err != nil {
			return err
		}
		if link, err = s.issue(ctx, tx, p, ToReset, member); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "login.reset_link", member.UserID)
	})
	return link, err
}

// mayReset returns a member and their login, locked, if p may reset its password.
func (s *Service) mayReset(ctx context.Context, tx *db.Tx, p access.Principal, userID string) (member tenant.Member, loginID string, err error) {
	if member, err = personFor(ctx, tx, p, userID); err != nil {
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
	reached, err := reachOf(ctx, tx, loginID)
	switch {
	case err != nil:
	case len(reached) > 1 && !p.Operator:
		err = needsGatewayToken(ctx, tx, ToReset, p.TenantID, member.UserID, "has a login that also reaches another workspace")
	case !p.Sees(member.UserID):
		err = s.checkNothingPrivate(ctx, tx, ToReset, p.TenantID, member.UserID)
	}
	return member, loginID, err
}

func reachOf(ctx context.Context, tx *db.Tx, loginID string) (reached []Workspace, err error) {
	err = tx.SelectContext(ctx, &reached, `
		SELECT m.tenant_id AS id, m.user_id, m.role
		FROM login_members j JOIN members m ON m.tenant_id = j.tenant_id AND m.user_id = j.user_id
		WHERE j.login_id = $1 ORDER BY m.tenant_id`, loginID)
	return reached, err
}

// Reset sets the password of a reset link's login, and returns a new session's secret.
// It ends the person's sessions, keys and apps: the link may have put it in other
// hands, and neither holder may keep a way to what the other goes on to store.
func (s *Service) Reset(ctx context.Context, code access.Secret, password string) (secret access.Secret, err error) {
	offer, hash, err := s.hashFor(ctx, ToReset, code, password)
	if err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		maker, err := spend(ctx, tx, offer, code)
		if err != nil {
			return err
		}
		_, loginID, err := s.mayReset(ctx, tx, maker, offer.Workspace.UserID)
		if err != nil {
			return lapsed(err)
		}
		if err := hideFromMaker(ctx, tx, maker, offer.Workspace.UserID); err != nil {
			return err
		}
		if err := s.setPassword(ctx, tx, loginID, hash, ""); err != nil {
			return err
		}
		if secret, err = startSession(ctx, tx, loginID); err != nil {
			return err
		}
		return s.endCredentials(ctx, tx, loginID)
	})
	return secret, err
}

func (s *Service) endCredentials(ctx context.Context, tx *db.Tx, loginID string) error {
	reached, err := reachOf(ctx, tx, loginID)
	if err != nil {
		return err
	}
	for _, workspace := range reached {
		if err := s.tenants.EndCredentials(ctx, tx, workspace.ID, workspace.UserID); err != nil {
			return err
		}
		if err := audit.Record(ctx, tx, workspace.Principal(), "login.reset", workspace.UserID); err != nil {
			return err
		}
	}
	return nil
}
