// Package apikey creates, lists, rotates and revokes API keys. A secret is shown once, and stored
// only as a hash. A caller without operator.admin cannot issue a key with a scope that their own
// credential lacks. Only the operator can issue a key that acts as another person, or has no owner.
package apikey

import (
	"cmp"
	"context"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// Self can be passed as a key id, and means the key that made the request.
const Self = "self"

const columns = `id, name, prefix, owner_id, scopes, created_at, expires_at, revoked_at`

// Service manages API keys.
type Service struct{ db *db.DB }

// New returns the service.
func New(database *db.DB) *Service { return &Service{db: database} }

// Key describes an API key, without its secret.
type Key struct {
	ID        string   `json:"id" db:"id"`
	Name      string   `json:"name" db:"name"`
	Prefix    string   `json:"prefix" db:"prefix"`
	OwnerID   string   `json:"owner_id,omitempty" db:"owner_id"`
	Scopes    []string `json:"scopes" db:"-"`
	Status    string   `json:"status" db:"-" enum:"active,expired,revoked"`
	CreatedAt db.Time  `json:"created_at" db:"created_at"`
	ExpiresAt db.Time  `json:"expires_at,omitzero" db:"expires_at"`
	RevokedAt db.Time  `json:"revoked_at,omitzero" db:"revoked_at"`
}

// The statuses of a key.
const (
	Active  = "active"
	Expired = "expired"
	Revoked = "revoked"
)

// List is a page of keys, newest first.
type List struct {
	Keys       []Key  `json:"api_keys"`
	NextCursor string `json:"next_cursor,omitempty"`
}

type keyRow struct {
	Key

	ScopeSet access.Scopes `db:"scopes"`
}

func (r keyRow) toKey() Key {
	key := r.Key
	key.Scopes = r.ScopeSet.Names()
	switch {
	case key.RevokedAt != 0:
		key.Status = Revoked
	case key.ExpiresAt != 0 && key.ExpiresAt <= db.Now():
		key.Status = Expired
	default:
		key.Status = Active
	}
	return key
}

// List returns all of the tenant's keys to a caller with operator.admin. Any other caller gets only their own.
func (s *Service) List(ctx context.Context, p access.Principal, page db.Page) (List, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return List{}, err
	}
	admin, ownerFilter := p.Scopes.Has(access.OperatorAdmin), ""
	if !admin {
		ownerFilter = ` AND owner_id = $3` // redundant, but lets the planner use the owner index
	}
	var rows []keyRow
	err := s.db.SelectContext(ctx, &rows, `
		SELECT `+columns+` FROM api_keys
		WHERE tenant_id = $1 AND `+visibleSQL+ownerFilter+` AND id < $5 ORDER BY id DESC LIMIT $6`,
		p.TenantID, admin, p.UserID, p.KeyID, page.Before(), page.QueryLimit())
	var list List
	for _, stored := range rows {
		list.Keys = append(list.Keys, stored.toKey())
	}
	list.Keys, list.NextCursor = db.TrimPage(page, list.Keys, func(k Key) string { return k.ID })
	return list, err
}

// visibleSQL matches the keys that a principal may see. $2 is whether they are an admin, $3 their
// user id and $4 their key id. Rows with a client_id are OAuth grants, and are left out.
const visibleSQL = `client_id = '' AND ($2 OR (owner_id <> '' AND owner_id = $3) OR id = $4)`

// Revoke revokes a key. A caller with operator.admin may revoke any key, and other callers only their own.
func (s *Service) Revoke(ctx context.Context, p access.Principal, id string) (Key, error) {
	needed := access.OperatorWrite
	if isSelf(p, id) {
		needed = access.OperatorRead
	}
	if err := p.Require(needed); err != nil {
		return Key{}, err
	}
	return s.update(ctx, p, id, "api_key.revoke", func(tx *db.Tx, key *keyRow) error {
		key.RevokedAt = cmp.Or(key.RevokedAt, db.Now())
		_, err := tx.ExecContext(ctx, `UPDATE api_keys SET revoked_at = $1 WHERE id = $2`, key.RevokedAt, key.ID)
		return err
	})
}

// Rotate gives a key a new secret, and revokes the old secret. Any key may rotate itself. Rotating
// another key requires the right to create that key.
func (s *Service) Rotate(ctx context.Context, p access.Principal, id string) (KeyWithSecret, error) {
	return s.RotateIfPrefix(ctx, p, id, "")
}

// RotateIfPrefix is like Rotate, but fails if expectedPrefix is set and is no longer the key's prefix.
// This stops a stale page from revoking a secret that someone else has just been issued.
func (s *Service) RotateIfPrefix(ctx context.Context, p access.Principal, id, expectedPrefix string) (KeyWithSecret, error) {
	if !isSelf(p, id) {
		if err := p.Require(access.OperatorWrite); err != nil {
			return KeyWithSecret{}, err
		}
	}
	secret := access.NewSecret()
	key, err := s.update(ctx, p, id, "api_key.rotate", func(tx *db.Tx, key *keyRow) error {
		if status := key.toKey().Status; status != Active {
			return fault.Conflict("the key is %s; create a new one", status)
		}
		if err := checkRotate(ctx, tx, p, *key); err != nil {
			return err
		}
		if expectedPrefix != "" && key.Prefix != expectedPrefix {
			return fault.Conflict("nothing was done, because the key has been rotated since this page was opened")
		}
		key.Prefix = secret.Prefix()
		if _, err := tx.ExecContext(ctx, `UPDATE api_keys SET prefix = $1 WHERE id = $2`, key.Prefix, key.ID); err != nil {
			return err
		}
		return replaceSecret(ctx, tx, key.ID, secret)
	})
	return KeyWithSecret{Key: key, Secret: secret}, err
}

func checkRotate(ctx context.Context, tx *db.Tx, p access.Principal, key keyRow) error {
	if key.ID != p.KeyID {
		return checkIssue(ctx, tx, p, key)
	}
	// The prefixes differ if a concurrent rotation has already revoked the caller's secret.
	if key.Prefix != p.KeyPrefix {
		return fault.Conflict("the key was rotated a moment ago")
	}
	return nil
}

func replaceSecret(ctx context.Context, tx *db.Tx, keyID string, secret access.Secret) error {
	if _, err := tx.ExecContext(ctx, `UPDATE api_key_secrets SET retired_at = $1 WHERE key_id = $2 AND retired_at = 0`, db.Now(), keyID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO api_key_secrets (hash, key_id) VALUES ($1, $2)`, secret.Digest().String(), keyID)
	return err
}

func isSelf(p access.Principal, id string) bool { return id == Self || id == p.KeyID }

func (s *Service) update(ctx context.Context, p access.Principal, id, action string, edit func(*db.Tx, *keyRow) error) (Key, error) {
	if id == Self {
		id = p.KeyID
	}
	var key keyRow
	err := tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		err := tx.GetContext(ctx, &key, `SELECT `+columns+` FROM api_keys WHERE tenant_id = $1 AND `+visibleSQL+` AND id = $5`,
			p.TenantID, p.Scopes.Has(access.OperatorAdmin), p.UserID, p.KeyID, id)
		if err != nil {
			return db.OrNotFound(err, "API key not found")
		}
		if err := edit(tx, &key); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, action, key.ID)
	})
	return key.toKey(), err
}

// Holding describes a member's API keys, which are revoked when the member is removed.
func Holding() tenant.Holding {
	holding := NewHolding("api_keys", `client_id = '' AND (expires_at = 0 OR expires_at > $3)`)
	holding.CanAdminister = hasAdminKey
	return holding
}

// NewHolding returns a Holding for a member's unrevoked keys that match an SQL condition, where $3
// is the current time. The condition must exclude expired keys, or they would count as in use.
func NewHolding(name, condition string) tenant.Holding {
	where := ` WHERE tenant_id = $1 AND owner_id = $2 AND revoked_at = 0 AND ` + condition
	return tenant.Holding{
		Name: name, Credential: true,
		Count: func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
			return db.Count(ctx, tx, `api_keys`+where, tenantID, userID, db.Now())
		},
		End: func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
			return tx.ExecCount(ctx, `UPDATE api_keys SET revoked_at = $3`+where, tenantID, userID, db.Now())
		},
	}
}

func hasAdminKey(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	var keys []keyRow
	err := tx.SelectContext(ctx, &keys, `SELECT `+columns+` FROM api_keys WHERE tenant_id = $1 AND owner_id = $2 AND client_id = ''`, tenantID, userID)
	return slices.ContainsFunc(keys, func(key keyRow) bool { return key.toKey().Status == Active && key.ScopeSet.Has(access.OperatorAdmin) }), err
}
