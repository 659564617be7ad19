// Package account signs people in. It guarantees that:
//   - a login joins a member only by an invitation that its holder accepts, or
//     by an address that the OIDC provider has verified;
//   - no tenant's admin can reset a login that reaches another tenant;
//   - no link that an admin makes leads to what is private to someone else;
//   - a session and its roles are read from the database each time they are used;
//   - passwords, sessions and links are stored only as hashes.
package account

import (
	"context"
	"sync/atomic"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Options are the instance's settings for signing in.
type Options struct {
	PublicURL    string
	GatewayToken access.Secret
	OIDC         config.OIDC
}

// Service keeps logins, their sessions, and the links that make and reset them.
type Service struct {
	db      *db.DB
	tenants *tenant.Service
	options Options
	hasher  hasher

	provider atomic.Pointer[oidc.Provider] // see discover
}

// New returns the service.
func New(database *db.DB, tenants *tenant.Service, options Options) *Service {
	return &Service{db: database, tenants: tenants, options: options, hasher: newHasher()}
}

// login is one way in which a person proves who they are.
type login struct {
	ID           string `db:"id"`
	Name         string `db:"name"`
	PasswordHash string `db:"password_hash"`
}

// join lets a login act as a member, unless it already does, and withdraws an invitation that waits.
func join(ctx context.Context, tx *db.Tx, loginID string, member access.Principal, how string) error {
	joined, err := tx.Change(ctx, `INSERT INTO login_members (login_id, tenant_id, user_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		loginID, member.TenantID, member.UserID)
	if err != nil || joined == 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM login_links WHERE tenant_id = $1 AND user_id = $2 AND purpose = $3`,
		member.TenantID, member.UserID, ToJoin); err != nil {
		return err
	}
	return audit.Record(ctx, tx, member, "login.join", member.UserID+" by "+how)
}

// Backup allows for the link that claims an instance. An invitation has a member, who counts as data.
var Backup = db.BackupRules{Automatic: db.Rows{"login_attempts": db.AllRows, "login_links": db.AllRows}}

// Holding parts a member from their logins when the member is removed, so that
// adding the same user id again lets nobody in by itself.
func Holding() tenant.Holding {
	return tenant.Holding{Name: "logins", Count: tenant.CountRows(joinsOfUser), End: part, Administers: hasLogin}
}

const joinsOfUser = `login_members WHERE tenant_id = $1 AND user_id = $2`

// part undoes each join of a member, withdraws their link, and deletes the logins that then reach nothing.
func part(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	if _, err := tx.ExecContext(ctx, `DELETE FROM login_links WHERE tenant_id = $1 AND user_id = $2`, tenantID, userID); err != nil {
		return 0, err
	}
	parted, err := tx.Change(ctx, `DELETE FROM `+joinsOfUser, tenantID, userID)
	if err != nil {
		return 0, err
	}
	_, err = tx.ExecContext(ctx, `
		DELETE FROM logins WHERE name = $1 AND NOT EXISTS (SELECT 1 FROM login_members WHERE login_id = logins.id)`, userID)
	return parted, err
}

func hasLogin(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	joins, err := db.Count(ctx, tx, joinsOfUser, tenantID, userID)
	return joins > 0, err
}

// Prune deletes the sessions, links and counts of attempts that have expired. It also deletes the
// sessions of a provider that is no longer set, which would otherwise come back with the provider.
func (s *Service) Prune(ctx context.Context) error {
	return s.db.Write(ctx, func(tx *db.Tx) error {
		for _, table := range []string{"login_sessions", "login_links", "login_attempts"} {
			if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE expires_at <= $1`, db.Now()); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM login_sessions WHERE login_id IN (SELECT id FROM logins WHERE issuer NOT IN ('', $1))`, s.options.OIDC.Issuer)
		return err
	})
}
