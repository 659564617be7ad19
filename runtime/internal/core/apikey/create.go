package apikey

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const maxLifetimeSeconds = 100 * 365 * 24 * 60 * 60

// NewKey is a key to create.
type NewKey struct {
	Name      string   `json:"name"`
	Scopes    []string `json:"scopes"`
	OwnerID   string   `json:"owner_id,omitempty" doc:"The member that the key acts as. The caller, if left out."`
	ExpiresIn int64    `json:"expires_in,omitzero" doc:"Seconds until the key expires. Never, if left out."`
}

// KeyWithSecret is a key together with its secret, which is returned only this once.
type KeyWithSecret struct {
	Key

	Secret access.Secret `json:"key"`
	// AddedMember is set if creating the key also added its owner as a member.
	AddedMember *tenant.Member `json:"added_member,omitzero"`
}

// Create makes a key.
func (s *Service) Create(ctx context.Context, p access.Principal, req NewKey) (KeyWithSecret, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return KeyWithSecret{}, err
	}
	key, err := req.toRow(p)
	if err != nil {
		return KeyWithSecret{}, err
	}
	issued := KeyWithSecret{Secret: access.NewSecret()}
	key.Prefix = issued.Secret.Prefix()
	issued.Key = key.toKey()

	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		if err := checkIssue(ctx, tx, p, key); err != nil {
			return err
		}
		if issued.AddedMember, err = ensureOwner(ctx, tx, p, key); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO api_keys (id, tenant_id, name, owner_id, scopes, prefix, created_at, expires_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			key.ID, p.TenantID, key.Name, key.OwnerID, key.ScopeSet, key.Prefix, key.CreatedAt, key.ExpiresAt); err != nil {
			return err
		}
		if err := replaceSecret(ctx, tx, key.ID, issued.Secret); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "api_key.create", key.ID)
	})
	return issued, err
}

func (req NewKey) toRow(p access.Principal) (keyRow, error) {
	name := strings.TrimSpace(req.Name)
	scopes, scopesErr := access.ParseScopes(req.Scopes)
	owner, ownerErr := access.ParseUserID(req.OwnerID)
	if err := cmp.Or(text.CheckLine("name", name, 200), scopesErr, ownerErr); err != nil {
		return keyRow{}, err
	}
	owner = cmp.Or(owner, p.UserID)
	switch {
	case name == "":
		return keyRow{}, fault.Invalid("name is empty")
	case scopes == 0:
		return keyRow{}, fault.Invalid("a key needs at least one scope")
	case owner == "" && scopes.HasAny(access.ToolScopes|access.WorkspaceScopes):
		return keyRow{}, fault.Invalid("a key with an MCP or workspace scope needs an owner_id, the user that it acts as")
	case req.ExpiresIn < 0 || req.ExpiresIn > maxLifetimeSeconds:
		return keyRow{}, fault.Invalid("expires_in must be a number of seconds, at most a hundred years")
	}

	key := keyRow{Key: Key{ID: db.NewID(), Name: name, OwnerID: owner, CreatedAt: db.Now()}, ScopeSet: scopes}
	if req.ExpiresIn > 0 {
		key.ExpiresAt = db.Now().Add(time.Duration(req.ExpiresIn) * time.Second)
	} else if owner == p.UserID {
		key.ExpiresAt = p.ExpiresAt
	}
	return key, nil
}

// checkIssue checks that p may be given a secret for this key.
func checkIssue(ctx context.Context, tx *db.Tx, p access.Principal, key keyRow) error {
	admin := p.Scopes.Has(access.OperatorAdmin)
	switch {
	case p.Operator:
		return nil
	case key.OwnerID == "":
		return fault.Forbidden("only the gateway token issues a key without an owner")
	case key.OwnerID == p.UserID:
		if !admin && !p.Scopes.Has(key.ScopeSet) {
			return fault.Forbidden("your key does not hold %s, so it cannot issue a key that does", key.ScopeSet&^p.Scopes)
		}
		if p.ExpiresAt != 0 && (key.ExpiresAt == 0 || key.ExpiresAt > p.ExpiresAt) {
			return fault.Forbidden("your key expires, so it cannot issue you one that outlives it")
		}
		return nil
	}
	owner, err := tenant.FindMember(ctx, tx, p, key.OwnerID)
	if err != nil && !fault.Is(err, fault.KindNotFound) {
		return err
	}
	if !admin || owner.Kind != tenant.ServiceAccount {
		return fault.Forbidden("only the gateway token issues a key for another person; an admin may for a service that is a member")
	}
	return nil
}

// ensureOwner checks that the owner's role allows the key's scopes. If p is the operator and the
// owner is not a member, it adds the owner with the lowest role that does.
func ensureOwner(ctx context.Context, tx *db.Tx, p access.Principal, key keyRow) (added *tenant.Member, err error) {
	if key.OwnerID == "" {
		return nil, nil
	}
	needed := access.LeastRole(key.ScopeSet)
	owner, err := tenant.FindMember(ctx, tx, p, key.OwnerID)
	if p.Operator && fault.Is(err, fault.KindNotFound) {
		owner, err = tenant.InsertMember(ctx, tx, p, tenant.NewMember{UserID: key.OwnerID, Role: needed})
		return &owner, err
	}
	if err == nil && !owner.Role.AtLeast(needed) {
		err = fault.Forbidden("%s has the role %s, and these scopes need %s; change the role first", owner.UserID, owner.Role, needed)
	}
	return nil, err
}
