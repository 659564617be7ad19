package access

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// Default is the slug of the first tenant, and the key of each tenant's first agent.
const Default = "default"

// Reasons for refusing a key that exists. The response to a refused request never gives them. They
// appear in traces, and in the error of a turn or a run whose key has stopped working.
const (
	ReasonRevoked      = "credential_revoked"
	ReasonExpired      = "credential_expired"
	ReasonMissingScope = "missing_mcp_scope"
	ReasonOwnerBinding = "owner_binding"
)

// Refusal is the error for a credential that fails authentication.
type Refusal struct {
	// Reason and Key are set only if the credential is a key that exists.
	Reason string
	Key    Principal
}

func (r *Refusal) Error() string { return "credential refused: " + cmp.Or(r.Reason, "unknown") }

// Tokens are the instance's own credentials.
type Tokens struct {
	Gateway      Secret
	Server       Secret // optional
	ServerTenant string // an id or a slug

	// OAuth makes the MCP endpoints accept access tokens as well as keys.
	OAuth bool
}

// Authenticator turns credentials into callers.
type Authenticator struct {
	tokens  Tokens
	keys    *db.Lookup[keyRow]
	tenants *db.Lookup[Caller]
}

type keyRow struct {
	Caller

	revoked bool
}

// agentColumns and agentJoin look up the requested agent, by key or id, in the tenant t.
const (
	agentColumns = `t.id, t.skills_version, t.skills_stamp,
		COALESCE(a.id, ''), COALESCE(a.key, ''), COALESCE(a.memory_version, 0), COALESCE(a.memory_stamp, 0)`
	agentJoin = `LEFT JOIN agents a ON a.tenant_id = t.id AND wanted.agent IN (a.key, a.id) AND a.archived_at = 0`
)

func (c *Caller) agentFields(more ...any) []any {
	skills, memory := &c.SkillsVersion, &c.Agent.MemoryVersion
	return append([]any{&c.TenantID, &skills.Number, &skills.Stamp, &c.Agent.ID, &c.Agent.Key, &memory.Number, &memory.Stamp}, more...)
}

// NewAuthenticator prepares the queries that authenticate requests.
func NewAuthenticator(ctx context.Context, database *db.DB, tokens Tokens) (*Authenticator, error) {
	// CROSS JOIN forces SQLite to join in the order written.
	keys, err := db.NewLookup(ctx, database, `
		SELECT wanted.n, `+agentColumns+`,
			k.id, k.owner_id, k.scopes, COALESCE(NULLIF(s.expires_at, 0), k.expires_at),
			k.revoked_at + s.retired_at > 0, COALESCE(m.role, '')
		FROM wanted
		CROSS JOIN api_key_secrets s
		JOIN api_keys k ON k.id = s.key_id
		JOIN tenants t ON t.id = k.tenant_id
		LEFT JOIN members m ON m.tenant_id = k.tenant_id AND m.user_id = k.owner_id
		`+agentJoin+`
		WHERE s.hash = wanted.name`,
		func(k *keyRow) []any {
			return k.agentFields(&k.KeyID, &k.UserID, &k.Scopes, &k.ExpiresAt, &k.revoked, &k.Role)
		})
	if err != nil {
		return nil, fmt.Errorf("prepare the key lookup: %w", err)
	}
	tenants, err := db.NewLookup(ctx, database, `
		SELECT wanted.n, `+agentColumns+`
		FROM wanted
		JOIN (SELECT id, id AS name, skills_version, skills_stamp FROM tenants
			UNION ALL SELECT id, slug, skills_version, skills_stamp FROM tenants) t ON t.name = wanted.name
		`+agentJoin,
		func(c *Caller) []any { return c.agentFields() })
	if err != nil {
		return nil, fmt.Errorf("prepare the tenant lookup: %w", err)
	}
	return &Authenticator{tokens: tokens, keys: keys, tenants: tenants}, nil
}

// PublicMCP accepts only the server token, or a key or access token that has an owner and an MCP
// tool scope. A blank agent means the default agent.
func (a *Authenticator) PublicMCP(secret Secret, agent string) (Caller, error) {
	if secret.Is(a.tokens.Server) {
		found, err := a.tenants.Get(db.LookupKey{normalizeName(a.tokens.ServerTenant), normalizeName(agent)})
		if err != nil {
			return Caller{}, err
		}
		if found == nil {
			return Caller{}, &Refusal{}
		}
		caller := *found
		caller.Role, caller.Scopes, caller.KeyPrefix = Viewer, ToolsRead, "server-token"
		return caller, nil
	}
	return a.mcpKey(secret, agent, ToolScopes)
}

// WorkspaceMCP accepts only a key or access token that has an owner and a workspace scope.
func (a *Authenticator) WorkspaceMCP(secret Secret, agent string) (Caller, error) {
	return a.mcpKey(secret, agent, WorkspaceScopes)
}

// mcpKey authenticates for the endpoint that uses this family of scopes. An access token has scopes
// of only one family, so it works on only one endpoint.
func (a *Authenticator) mcpKey(secret Secret, agent string, family Scopes) (Caller, error) {
	if accepted := secret.LooksLikeKey() || (a.tokens.OAuth && secret.looksLikeToken()); !accepted {
		return Caller{}, &Refusal{}
	}
	caller, err := a.lookUpKey(secret, agent)
	switch {
	case err != nil:
		return Caller{}, err
	case !caller.Scopes.HasAny(family):
		return Caller{}, &Refusal{Reason: ReasonMissingScope, Key: caller.Principal}
	case caller.UserID == "":
		return Caller{}, &Refusal{Reason: ReasonOwnerBinding, Key: caller.Principal}
	}
	return caller, nil
}

// API accepts the gateway token or any valid key, but never an access token. The tenant (an id or a
// slug; blank for the default) applies only to the gateway token.
func (a *Authenticator) API(secret Secret, tenant, agent string) (Caller, error) {
	if !secret.Is(a.tokens.Gateway) {
		if !secret.LooksLikeKey() {
			return Caller{}, &Refusal{}
		}
		return a.lookUpKey(secret, agent)
	}
	found, err := a.tenants.Get(db.LookupKey{normalizeName(tenant), normalizeName(agent)})
	if err != nil {
		return Caller{}, err
	}
	if found == nil {
		return Caller{}, fault.NotFound("workspace not found")
	}
	caller := *found
	caller.Principal = Operator(found.TenantID)
	return caller, nil
}

// Ping checks that the database can answer authentication queries.
func (a *Authenticator) Ping() error {
	_, err := a.tenants.Get(db.LookupKey{Default, Default})
	return err
}

func (a *Authenticator) lookUpKey(secret Secret, agent string) (Caller, error) {
	found, err := a.keys.Get(db.LookupKey{secret.Digest().String(), normalizeName(agent)})
	if err != nil {
		return Caller{}, err
	}
	if found == nil {
		return Caller{}, &Refusal{}
	}
	return found.authorize(secret.Prefix())
}

// authorize returns the key's caller with its effective role and scopes. It refuses a key that is
// revoked or expired, or whose owner is no longer a member.
func (k *keyRow) authorize(prefix string) (Caller, error) {
	caller := k.Caller
	caller.KeyPrefix = prefix
	if caller.UserID == "" {
		caller.Role = LeastRole(caller.Scopes)
	}
	caller.Scopes = caller.Scopes.withImplied() & caller.Role.Scopes()
	switch {
	case k.revoked:
		return Caller{}, &Refusal{Reason: ReasonRevoked, Key: caller.Principal}
	case caller.ExpiresAt != 0 && caller.ExpiresAt <= db.Now():
		return Caller{}, &Refusal{Reason: ReasonExpired, Key: caller.Principal}
	case caller.Role == "":
		return Caller{}, &Refusal{Reason: ReasonOwnerBinding, Key: caller.Principal}
	}
	return caller, nil
}

// normalizeName prepares a tenant or agent name for a batched query. A blank name becomes Default. Invalid
// text becomes "", which matches nothing, so that it cannot fail the query for the other requests in the batch.
func normalizeName(name string) string {
	if text.CheckLine("", name, 128) != nil {
		return ""
	}
	return cmp.Or(strings.ToLower(strings.TrimSpace(name)), Default)
}
