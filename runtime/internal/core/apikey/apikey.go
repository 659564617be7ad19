// Package apikey makes, lists, rotates and revokes API keys. A secret is shown
// once and stored only as a hash, and nobody can obtain a key that does more,
// or speaks for someone else, than the credential they asked with.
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

// Self stands for the calling key's own id.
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

type row struct {
	Key

	Granted access.Scopes `db:"scopes"`
}

func (r row) describe() Key {
	key := r.Key
	key.Scopes = r.Granted.Names()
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

// List returns all of the tenant's keys to an admin, and their own to a member.
func (s *Service) List(ctx context.Context, p access.Principal, page db.Page) (List, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return List{}, err
	}
	admin, owned := p.Scopes.Has(access.OperatorAdmin), ""
	if !admin {
		owned = ` AND owner_id = $3` // visible implies it, but not so that a planner would use the index
	}
	var rows []row
	err := s.db.SelectContext(ctx, &rows, `
		SELECT `+columns+` FROM api_keys
		WHERE tenant_id = $1 AND `+visible+owned+` AND id < $5 ORDER BY id DESC LIMIT $6`,
		p.TenantID, admin, p.UserID, p.KeyID, page.Before(), page.Fetch())
	var list List
	for _, stored := range rows {
		list.Keys = append(list.Keys, stored.describe())
	}
	list.Keys, list.NextCursor = db.Cut(page, list.Keys, func(k Key) string { return k.ID })
	return list, err
}

// visible is true of the keys that a principal may know of. Its parameters are
// whether they are an admin, their user id and their key id. A row with a client
// is an OAuth grant, which has no secret to rotate.
const visible = `client_id = '' AND ($2 OR (owner_id <> '' AND owner_id = $3) OR id = $4)`

// Revoke ends a key. Admins may revoke any, and members their own.
func (s *Service) Revoke(ctx context.Context, p access.Principal, id string) (Key, error) {
	needed := access.OperatorWrite
	if isSelf(p, id) {
		needed = access.OperatorRead
	}
	if err := p.Require(needed); err != nil {
		return Key{}, err
	}
	return s.change(ctx, p, id, "api_key.revoke", func(tx *db.Tx, key *row) error {
		key.RevokedAt = cmp.Or(key.RevokedAt, db.Now())
		_, err := tx.ExecContext(ctx, `UPDATE api_keys SET revoked_at = $1 WHERE id = $2`, key.RevokedAt, key.ID)
		return err
	})
}

// Rotate gives a key a new secret, and revokes the old one. Any key may rotate
// itself; rotating another takes the right to have made it.
func (s *Service) Rotate(ctx context.Context, p access.Principal, id string) (Issued, error) {
	return s.RotateFrom(ctx, p, id, "")
}

// RotateFrom is Rotate for a caller who saw the key with this prefix, unless it is
// empty. It will not end a secret that someone else has been issued since.
func (s *Service) RotateFrom(ctx context.Context, p access.Principal, id, expectedPrefix string) (Issued, error) {
	if !isSelf(p, id) {
		if err := p.Require(access.OperatorWrite); err != nil {
			return Issued{}, err
		}
	}
	secret := access.NewSecret()
	key, err := s.change(ctx, p, id, "api_key.rotate", func(tx *db.Tx, key *row) error {
		if status := key.describe().Status; status != Active {
			return fault.Conflict("the key is %s; create a new one", status)
		}
		if err := mayRotate(ctx, tx, p, *key); err != nil {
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
	return Issued{Key: key, Secret: secret}, err
}

func mayRotate(ctx context.Context, tx *db.Tx, p access.Principal, key row) error {
	if key.ID != p.KeyID {
		return mayIssue(ctx, tx, p, key)
	}
	// Of two rotations at once, the loser's secret is already revoked.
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

func (s *Service) change(ctx context.Context, p access.Principal, id, action string, edit func(*db.Tx, *row) error) (Key, error) {
	if id == Self {
		id = p.KeyID
	}
	var key row
	err := tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		err := tx.GetContext(ctx, &key, `SELECT `+columns+` FROM api_keys WHERE tenant_id = $1 AND `+visible+` AND id = $5`,
			p.TenantID, p.Scopes.Has(access.OperatorAdmin), p.UserID, p.KeyID, id)
		if err != nil {
			return db.OrNotFound(err, "API key not found")
		}
		if err := edit(tx, &key); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, action, key.ID)
	})
	return key.describe(), err
}

// Holding is a member's keys, which are revoked when the member is removed.
func Holding() tenant.Holding {
	holding := HoldingOf("api_keys", `client_id = '' AND (expires_at = 0 OR expires_at > $3)`)
	holding.Administers = hasAdminKey
	return holding
}

// HoldingOf is those of a member's unrevoked keys that meet a condition, in which $3 is the
// time. The condition must leave out expired keys, so that they do not count as in use.
func HoldingOf(name, condition string) tenant.Holding {
	where := ` WHERE tenant_id = $1 AND owner_id = $2 AND revoked_at = 0 AND ` + condition
	return tenant.Holding{
		Name: name, Credential: true,
		Count: func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
			return db.Count(ctx, tx, `api_keys`+where, tenantID, userID, db.Now())
		},
		End: func(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
			return tx.Change(ctx, `UPDATE api_keys SET revoked_at = $3`+where, tenantID, userID, db.Now())
		},
	}
}

func hasAdminKey(ctx context.Context, tx *db.Tx, tenantID, userID string) (bool, error) {
	var keys []row
	err := tx.SelectContext(ctx, &keys, `SELECT `+columns+` FROM api_keys WHERE tenant_id = $1 AND owner_id = $2 AND client_id = ''`, tenantID, userID)
	return slices.ContainsFunc(keys, func(key row) bool { return key.describe().Status == Active && key.Granted.Has(access.OperatorAdmin) }), err
}
