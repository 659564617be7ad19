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
	// maxSessions is for each login. The oldest makes room.
	maxSessions = 32
)

var errSignedOut = fault.New(fault.KindUnauthenticated, "signed_out", "you are no longer signed in")

// Session is a signed-in browser, as it stood when it was read. The zero Session is signed out.
type Session struct {
	// ID tells one browser's session from another's. It is no secret.
	ID      string `db:"session_id"`
	LoginID string `db:"login_id"`
	// Name is the user id of each member that the login has joined.
	Name        string `db:"login_name"`
	HasPassword bool   `db:"has_password"`
	// Workspaces are in the order of their slugs. A session has at least one.
	Workspaces []Workspace `db:"-"`
}

// Workspace is a tenant that a login reaches, and the member that it is there.
type Workspace struct {
	ID     string      `db:"id"`
	Slug   string      `db:"slug"`
	Name   string      `db:"name"`
	UserID string      `db:"user_id"`
	Role   access.Role `db:"role"`
}

// Principal is the member, with all that the role allows.
func (w Workspace) Principal() access.Principal { return access.SignedIn(w.ID, w.UserID, w.Role) }

// Workspace finds a workspace by its id or slug. One that the login does not reach looks missing.
func (s Session) Workspace(idOrSlug string) (Workspace, error) {
	for _, workspace := range s.Workspaces {
		if idOrSlug == workspace.ID || idOrSlug == workspace.Slug {
			return workspace, nil
		}
	}
	return Workspace{}, fault.NotFound("there is no such workspace, or you are not a member of it")
}

// Principal is who the session is in a workspace, named by its id or slug.
func (s Session) Principal(idOrSlug string) (access.Principal, error) {
	workspace, err := s.Workspace(idOrSlug)
	if err != nil {
		return access.Principal{}, err
	}
	return workspace.Principal(), nil
}

// Session reads the session that a browser's secret opens, or the zero Session.
// One begun with an OIDC provider lasts only while that provider is set.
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

// SignOutElsewhere ends the person's other sessions.
func (s *Service) SignOutElsewhere(ctx context.Context, session Session) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if err := holdSession(ctx, tx, session); err != nil {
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
		secret.Digest().String(), db.NewID(), loginID, db.At(time.Now().Add(SessionLifetime)))
	return secret, err
}

// endSessions ends all but one of the sessions of the person who holds a login, whichever login they came by.
//
// Two logins are one person's if both have joined the same member. That takes a browser
// that has shown both, or the gateway token's invitation. An equal name is not enough:
// an admin could invite any name, accept for it, and sign a stranger out of other workspaces.
// A login of a provider that is no longer set leads no further, since it does not stop an admin's link.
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

// lockLogin makes a login's resets, joins and sign-ins take turns, and returns it as it then is.
func lockLogin(ctx context.Context, tx *db.Tx, id string) (locked login, err error) {
	err = tx.GetContext(ctx, &locked, `UPDATE logins SET name = name WHERE id = $1 RETURNING id, name, password_hash`, id)
	return locked, db.OrNotFound(err, "that login has just been removed")
}

// holdSession locks a session's login, and checks that no reset has ended the session since it was read.
func holdSession(ctx context.Context, tx *db.Tx, session Session) error {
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
