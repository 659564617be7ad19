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

// SignIn checks a password that came from an address, and returns a new session's secret.
func (s *Service) SignIn(ctx context.Context, typedName, password, address string) (secret access.Secret, err error) {
	name, err := access.ParseUserID(typedName)
	if err != nil || name == "" {
		return "", errWrongPassword
	}
	var named []login
	err = s.db.SelectContext(ctx, &named, `SELECT id, name, password_hash FROM logins WHERE name = $1 AND issuer = '' ORDER BY id`, name)
	if err != nil {
		return "", err
	}
	try := newAttempt(address, name, named...)
	proven, err := s.prove(ctx, try, password)
	if err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := merge(ctx, tx, proven); err != nil {
			return err
		}
		if secret, err = startSession(ctx, tx, proven[0].ID); err != nil {
			return err
		}
		// The password was a guess at each login that it did not open. Were that forgiven,
		// whoever holds one login of a name could guess at the others without limit.
		if len(proven) < len(named) {
			return nil
		}
		return try.forgive(ctx, tx)
	})
	return secret, err
}

// prove counts an attempt, and returns the logins that its password opens.
func (s *Service) prove(ctx context.Context, try attempt, password string) (proven []login, err error) {
	open, err := try.count(ctx, s.db, time.Now())
	if err != nil {
		return nil, err
	}
	for _, candidate := range open {
		if candidate.ID == "" {
			_, err := s.hasher.hash(ctx, password) // so that an unknown name takes as long
			return nil, cmp.Or[error](err, errWrongPassword)
		}
		match, err := s.hasher.matches(ctx, password, candidate.PasswordHash)
		if err != nil {
			return nil, err
		}
		if match {
			proven = append(proven, candidate)
		}
	}
	switch {
	case len(proven) > 0:
		return proven, nil
	case len(open) < len(try.logins):
		return nil, tooManyAttempts(attemptWindow) // it may be right for a login that was not tried
	default:
		return nil, errWrongPassword
	}
}

// merge makes one login of all that a name and a password open: someone accepted
// several invitations, and has now shown that they hold each.
func merge(ctx context.Context, tx *db.Tx, proven []login) error {
	for _, checked := range proven {
		if now, err := lockLogin(ctx, tx, checked.ID); err != nil || now != checked {
			return cmp.Or[error](err, errWrongPassword) // reset since it was checked
		}
	}
	for _, other := range proven[1:] {
		if _, err := tx.ExecContext(ctx, `UPDATE login_members SET login_id = $1 WHERE login_id = $2`, proven[0].ID, other.ID); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM logins WHERE id = $1`, other.ID); err != nil {
			return err
		}
	}
	return nil
}

// ChangePassword replaces the session's password, and ends the person's other sessions.
func (s *Service) ChangePassword(ctx context.Context, session Session, current, chosen, address string) error {
	var own []login
	err := s.db.SelectContext(ctx, &own, `SELECT id, name, password_hash FROM logins WHERE id = $1 AND issuer = ''`, session.LoginID)
	if err != nil {
		return err
	}
	try := newAttempt(address, session.Name, own...)
	if _, err = s.prove(ctx, try, current); errors.Is(err, errWrongPassword) {
		return fault.Invalid("the current password is wrong")
	}
	if err != nil {
		return err
	}
	hash, err := s.hasher.hashNew(ctx, session.Name, chosen)
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := holdSession(ctx, tx, session); err != nil {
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
		return try.forgive(ctx, tx)
	})
}

// setPassword also ends what could get past the new password: sessions, but for one, and reset links.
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
