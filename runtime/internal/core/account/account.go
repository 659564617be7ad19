// Package account signs people in. It guarantees that:
//   - a login is attached to a member only by accepting an invitation or claiming the
//     instance, or by an email address that the OIDC provider has verified;
//   - a tenant's admin cannot reset a login that also belongs to another tenant;
//   - a link that an admin creates never gives access to someone else's private data;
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

// Service manages logins, their sessions, and the one-time links that create and reset logins.
type Service struct {
	db      *db.DB
	tenants *tenant.Service
	options Options
	hasher  hasher

	provider atomic.Pointer[oidc.Provider] // cached by discover
}

// New returns the service.
func New(database *db.DB, tenants *tenant.Service, options Options) *Service {
	return &Service{db: database, tenants: tenants, options: options, hasher: newHasher()}
}

// A login is a password or an OIDC identity. It can be attached to one member in each workspace.
type login struct {
	ID           string `db:"id"`
	Name         string `db:"name"`
	PasswordHash string `db:"password_hash"`
}

// attachLogin lets a login act as a member, and deletes the member's pending invitation. It does
// nothing if the login is already attached. The audit entry says that the member joined "by <how>".
func attachLogin(ctx context.Context, tx *db.Tx, loginID string, member access.Principal, how string) error {
	attached, err := tx.ExecCount(ctx, `INSERT INTO login_members (login_id, tenant_id, user_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		loginID, member.TenantID, member.UserID)
	if err != nil || attached == 0 {
		return err
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM login_links WHERE tenant_id = $1 AND user_id = $2 AND purpose = $3`,
		member.TenantID, member.UserID, PurposeJoin); err != nil {
		return err
	}
	return audit.Record(ctx, tx, member, "login.join", member.UserID+" by "+how)
}

// Backup lets an instance count as empty, so that a backup can be restored into it, even if it has a claim
// link or failed sign-ins. An invitation still stops a restore, because of the invited member's row.
var Backup = db.BackupRules{Automatic: db.Rows{"login_attempts": db.AllRows, "login_links": db.AllRows}}

// Holding detaches a member's logins when the member is removed. Otherwise adding the same user id
// again would let the old logins back in.
func Holding() tenant.Holding {
	return tenant.Holding{Name: "logins", Count: tenant.CountRows(loginsOfMember), End: detachLogins, CanAdminister: hasLogin}
}

const loginsOfMember = `login_members WHERE tenant_id = $1 AND user_id = $2`

// detachLogins deletes a member's link and detaches their logins. A login left with no member is deleted.
func detachLogins(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	if _, err := tx.ExecContext(ctx, `DELETE FROM login_links WHERE tenant_id = $1 AND user_id = $2`, tenantID, userID); err != nil {
		return 0, err
	}
	detached, err := tx.ExecCount(ctx, `DELETE FROM `+loginsOfMember, tenantID, userID)
	if err != nil {
		return 0, err
	}
	_, err = tx.ExecContext(ctx, `
		DELETE FROM logins WHERE name = $1 AND NOT EXISTS (SELECT 1 FROM login_members WHERE login_id = logins.id)`, userID)
	return detached, err
}

func hasLogin(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	count, err := db.Count(ctx, tx, loginsOfMember, tenantID, userID)
	return count > 0, err
}

// Prune deletes expired sessions, links and attempt counts. It also deletes the sessions of an OIDC
// provider that is no longer configured, which would work again if that provider were restored.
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
