package account

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

const (
	// SessionLifetime is how long a browser stays signed in.
	SessionLifetime = 14 * 24 * time.Hour
	// maxSessions is the limit for each login. A new session evicts the oldest.
	maxSessions = 32
)

var errSignedOut = fault.New(fault.KindUnauthenticated, "signed_out", "you are no longer signed in")

// Session is a snapshot of a browser's sign-in. The zero Session is signed out.
type Session struct {
	// ID identifies the session. Unlike the session's secret, it gives no access.
	ID      string `db:"session_id"`
	LoginID string `db:"login_id"`
	// Name is the login's name, which is also its user id in every workspace.
	Name        string `db:"login_name"`
	HasPassword bool   `db:"has_password"`
	// Workspaces is sorted by slug. A signed-in session has at least one.
	Workspaces []Workspace `db:"-"`
}

// Workspace is a tenant that a login belongs to, with the login's user id and role there.
type Workspace struct {
	ID     string      `db:"id"`
	Slug   string      `db:"slug"`
	Name   string      `db:"name"`
	UserID string      `db:"user_id"`
	Role   access.Role `db:"role"`
}

// Principal returns the member's principal, with all the scopes of their role.
func (w Workspace) Principal() access.Principal { return access.SignedIn(w.ID, w.UserID, w.Role) }

// Workspace finds one of the session's workspaces by id or slug. Any other is reported as not found.
func (s Session) Workspace(idOrSlug string) (Workspace, error) {
	for _, workspace := range s.Workspaces {
		if idOrSlug == workspace.ID || idOrSlug == workspace.Slug {
			return workspace, nil
		}
	}
	return Workspace{}, fault.NotFound("there is no such workspace, or you are not a member of it")
}

// Principal returns the session's principal in the workspace with this id or slug.
func (s Session) Principal(idOrSlug string) (access.Principal, error) {
	workspace, err := s.Workspace(idOrSlug)
	if err != nil {
		return access.Principal{}, err
	}
	return workspace.Principal(), nil
}

// Session loads the session that has this secret, or returns the zero Session. An OIDC session is
// valid only while its provider is still configured.
func (s *Service) Session(ctx context.Context, secret access.Secret) (Session, error) {
	if secret == "" {
		return Session{}, nil
	}
	var rows []struct {
		Session
		Workspace
	}
	err := s.db.SelectContext(ctx, &rows, `
		SELECT s.id AS session_id, s.login_id, l.name AS login_name, l.password_hash <> '' AS has_password,
			t.id, t.slug, t.name, m.user_id, m.role
		FROM login_sessions s
		JOIN logins l ON l.id = s.login_id
		JOIN login_members j ON j.login_id = l.id
		JOIN members m ON m.tenant_id = j.tenant_id AND m.user_id = j.user_id
		JOIN tenants t ON t.id = m.tenant_id
		WHERE s.hash = $1 AND s.expires_at > $2 AND l.issuer IN ('', $3) AND m.role <> ''
		ORDER BY t.slug`, secret.Digest().String(), db.Now(), s.options.OIDC.Issuer)
	if err != nil || len(rows) == 0 {
		return Session{}, err
	}
	session := rows[0].Session
	for _, row := range rows {
		session.Workspaces = append(session.Workspaces, row.Workspace)
	}
	return session, nil
}

// SignOut ends one session.
func (s *Service) SignOut(ctx context.Context, session Session) error {
	if session.LoginID == "" {
		return nil
	}
	return s.db.Write(ctx, func(tx *db.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM login_sessions WHERE login_id = $1 AND id = $2`, session.LoginID, session.ID)
		return err
	})
}

// EndOtherSessions ends the person's other sessions.
func (s *Service) EndOtherSessions(ctx context.Context, session Session) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := lockSession(ctx, tx, session); err != nil {
			return err
		}
		return s.endSessions(ctx, tx, session.LoginID, session.ID)
	})
}

func startSession(ctx context.Context, tx *db.Tx, loginID string) (access.Secret, error) {
	if _, err := tx.ExecContext(ctx, `
		DELETE FROM login_sessions WHERE login_id = $1 AND hash NOT IN (
			SELECT hash FROM login_sessions WHERE login_id = $1 ORDER BY expires_at DESC LIMIT $2)`, loginID, maxSessions-1); err != nil {
		return "", err
	}
	secret := access.Secret(rand.Text())
	_, err := tx.ExecContext(ctx, `INSERT INTO login_sessions (hash, id, login_id, expires_at) VALUES ($1, $2, $3, $4)`,
		secret.Digest().String(), db.NewID(), loginID, db.Now().Add(SessionLifetime))
	return secret, err
}

// endSessions ends the sessions of a login and of the same person's other logins, except exceptID.
//
// Two logins are the same person's if both are attached to one member. Attaching a second login takes a
// browser that has signed in to both, or an invitation from the operator or from that member. A matching name
// is not enough: an admin could invite any name, accept the invitation, and sign a stranger out of other
// workspaces. The search does not continue through a login whose provider is no longer configured, because an
// admin may invite that login's member, and so attach a login of their own to the same member.
func (s *Service) endSessions(ctx context.Context, tx *db.Tx, loginID, exceptID string) error {
	_, err := tx.ExecContext(ctx, `
		WITH RECURSIVE theirs (id) AS (
			SELECT id FROM logins WHERE id = $1
			UNION
			SELECT other.login_id FROM theirs
			JOIN logins l ON l.id = theirs.id AND l.issuer IN ('', $3)
			JOIN login_members own ON own.login_id = l.id
			JOIN login_members other ON other.tenant_id = own.tenant_id AND other.user_id = own.user_id)
		DELETE FROM login_sessions WHERE login_id IN (SELECT id FROM theirs) AND id <> $2`, loginID, exceptID, s.options.OIDC.Issuer)
	return err
}

// lockLogin locks a login's row until tx ends, and returns it. This serializes resets, joins and sign-ins.
func lockLogin(ctx context.Context, tx *db.Tx, id string) (locked login, err error) {
	err = tx.GetContext(ctx, &locked, `UPDATE logins SET name = name WHERE id = $1 RETURNING id, name, password_hash`, id)
	return locked, db.OrNotFound(err, "that login has just been removed")
}

// lockSession locks the session's login, and fails if the session has ended since it was loaded.
func lockSession(ctx context.Context, tx *db.Tx, session Session) error {
	if _, err := lockLogin(ctx, tx, session.LoginID); err != nil {
		return err
	}
	var live bool
	err := tx.GetContext(ctx, &live, `SELECT COUNT(*) > 0 FROM login_sessions WHERE login_id = $1 AND id = $2`, session.LoginID, session.ID)
	if err == nil && !live {
		return errSignedOut
	}
	return err
}
