package account

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

var errWrongPassword = fault.New(fault.KindUnauthenticated, "wrong_password", "that name and password do not match")

// SignIn checks a name and password sent from an IP address, and returns a new session's secret.
func (s *Service) SignIn(ctx context.Context, rawName, password, address string) (secret access.Secret, err error) {
	name, err := access.ParseUserID(rawName)
	if err != nil || name == "" {
		return "", errWrongPassword
	}
	var candidates []login
	err = s.db.SelectContext(ctx, &candidates, `SELECT id, name, password_hash FROM logins WHERE name = $1 AND issuer = '' ORDER BY id`, name)
	if err != nil {
		return "", err
	}
	guess := newAttempt(address, name, candidates...)
	matched, err := s.verifyPassword(ctx, guess, password)
	if err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := mergeLogins(ctx, tx, matched); err != nil {
			return err
		}
		if secret, err = startSession(ctx, tx, matched[0].ID); err != nil {
			return err
		}
		// If some login with this name did not match, the attempt stays counted as a failed guess.
		// Otherwise the owner of one login could guess the passwords of the others without limit.
		if len(matched) < len(candidates) {
			return nil
		}
		return guess.refund(ctx, tx)
	})
	return secret, err
}

// verifyPassword counts the attempt, and returns the logins that the password matches.
func (s *Service) verifyPassword(ctx context.Context, guess attempt, password string) (matched []login, err error) {
	allowed, err := guess.record(ctx, s.db, time.Now())
	if err != nil {
		return nil, err
	}
	for _, candidate := range allowed {
		if candidate.ID == "" {
			_, err := s.hasher.hash(ctx, password) // so that an unknown name takes as long as a known one
			return nil, cmp.Or[error](err, errWrongPassword)
		}
		match, err := s.hasher.matches(ctx, password, candidate.PasswordHash)
		if err != nil {
			return nil, err
		}
		if match {
			matched = append(matched, candidate)
		}
	}
	switch {
	case len(matched) > 0:
		return matched, nil
	case len(allowed) < len(guess.logins):
		return nil, tooManyAttempts(attemptWindow) // the password may match a login that was skipped
	default:
		return nil, errWrongPassword
	}
}

// mergeLogins merges the logins that one name and password matched into the first of them. A person
// gets several logins by accepting several invitations, and has just proved that they own each.
func mergeLogins(ctx context.Context, tx *db.Tx, matched []login) error {
	for _, verified := range matched {
		if current, err := lockLogin(ctx, tx, verified.ID); err != nil || current != verified {
			return cmp.Or[error](err, errWrongPassword) // the password has changed since it was verified
		}
	}
	for _, other := range matched[1:] {
		if _, err := tx.ExecContext(ctx, `UPDATE login_members SET login_id = $1 WHERE login_id = $2`, matched[0].ID, other.ID); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM logins WHERE id = $1`, other.ID); err != nil {
			return err
		}
	}
	return nil
}

// ChangePassword replaces the session's password, and ends the person's other sessions.
func (s *Service) ChangePassword(ctx context.Context, session Session, current, newPassword, address string) error {
	var logins []login
	err := s.db.SelectContext(ctx, &logins, `SELECT id, name, password_hash FROM logins WHERE id = $1 AND issuer = ''`, session.LoginID)
	if err != nil {
		return err
	}
	guess := newAttempt(address, session.Name, logins...)
	if _, err = s.verifyPassword(ctx, guess, current); errors.Is(err, errWrongPassword) {
		return fault.Invalid("the current password is wrong")
	}
	if err != nil {
		return err
	}
	hash, err := s.hasher.validateAndHash(ctx, session.Name, newPassword)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := lockSession(ctx, tx, session); err != nil {
			return err
		}
		if err := s.setPassword(ctx, tx, session.LoginID, hash, session.ID); err != nil {
			return err
		}
		for _, workspace := range session.Workspaces {
			if err := audit.Record(ctx, tx, workspace.Principal(), "login.change_password", session.Name); err != nil {
				return err
			}
		}
		return guess.refund(ctx, tx)
	})
}

// setPassword stores a new hash. It also deletes the person's links, and their sessions other than
// keptSessionID, because either would bypass the new password.
func (s *Service) setPassword(ctx context.Context, tx *db.Tx, loginID, hash, keptSessionID string) error {
	if _, err := tx.ExecContext(ctx, `UPDATE logins SET password_hash = $1 WHERE id = $2`, hash, loginID); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `
		DELETE FROM login_links WHERE (tenant_id, user_id) IN (SELECT tenant_id, user_id FROM login_members WHERE login_id = $1)`, loginID); err != nil {
		return err
	}
	return s.endSessions(ctx, tx, loginID, keptSessionID)
}
