package access

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// StoredIdentity identifies the caller of work that outlives its request. It holds no secret and no
// permissions, only the ids needed to look the permissions up again.
type StoredIdentity struct {
	TenantID string `db:"tenant_id"`
	// Agent is an id or a key.
	Agent    string `db:"agent_id"`
	KeyID    string `db:"key_id"`
	Operator bool   `db:"by_operator"`
}

// StoredIdentity returns what Reauthenticate needs to look up p again, acting through the agent.
func (p Principal) StoredIdentity(agent string) StoredIdentity {
	return StoredIdentity{TenantID: p.TenantID, Agent: agent, KeyID: p.KeyID, Operator: p.Operator}
}

// Reauthenticate reads a caller afresh from the database, under the same rules as for a request.
// The error is a *Refusal if the key is no longer valid, and a NotFound fault if the agent is
// archived. Rotating the key has no effect here.
func Reauthenticate(ctx context.Context, q db.Querier, identity StoredIdentity) (Caller, error) {
	caller, err := lookUpIdentity(ctx, q, identity)
	if err == nil && caller.Agent.ID == "" {
		return Caller{}, fault.New(fault.KindNotFound, "agent_not_found", "the agent does not exist, or is archived")
	}
	return caller, err
}

// ReauthenticateWriter is Reauthenticate for a turn or a run, which may continue only while its caller
// still has operator.write. A Refusal becomes a *fault.Error, whose message includes work ("turn" or "run").
func ReauthenticateWriter(ctx context.Context, q db.Querier, identity StoredIdentity, work string) (Caller, error) {
	caller, err := Reauthenticate(ctx, q, identity)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		reason := cmp.Or(refusal.Reason, ReasonRevoked)
		return caller, fault.New(fault.KindForbidden, reason, "the key that started the %s no longer works (%s)", work, reason)
	} else if err != nil {
		return caller, err
	}
	return caller, caller.Require(OperatorWrite)
}

// ReauthenticatePrincipal is Reauthenticate for work that uses no agent.
func ReauthenticatePrincipal(ctx context.Context, q db.Querier, identity StoredIdentity) (Principal, error) {
	caller, err := lookUpIdentity(ctx, q, identity)
	return caller.Principal, err
}

func lookUpIdentity(ctx context.Context, q db.Querier, identity StoredIdentity) (Caller, error) {
	userID, signedIn := strings.CutPrefix(identity.KeyID, memberKeyIDPrefix)
	if !signedIn {
		userID = ""
	}
	var key keyRow
	var prefix string
	err := q.QueryRowxContext(ctx, `
		SELECT `+agentColumns+`, COALESCE(k.id, ''), COALESCE(k.owner_id, ''), COALESCE(k.scopes, ''),
			COALESCE(k.expires_at, 0), COALESCE(k.revoked_at, 0) > 0, COALESCE(m.role, ''), COALESCE(k.prefix, '')
		FROM tenants t
		CROSS JOIN (SELECT CAST($2 AS TEXT) AS agent) wanted
		LEFT JOIN api_keys k ON k.tenant_id = t.id AND k.id = $3
		LEFT JOIN members m ON m.tenant_id = t.id AND m.user_id = COALESCE(k.owner_id, $4)
		`+agentJoin+`
		WHERE t.id = $1`, identity.TenantID, normalizeName(identity.Agent), identity.KeyID, userID).
		Scan(key.agentFields(&key.KeyID, &key.UserID, &key.Scopes, &key.ExpiresAt, &key.revoked, &key.Role, &prefix)...)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return Caller{}, &Refusal{}
	case err != nil:
		return Caller{}, err
	case identity.Operator:
		key.Principal = Operator(identity.TenantID)
		return key.Caller, nil
	case signedIn && key.Role != "":
		key.Principal = SignedIn(identity.TenantID, userID, key.Role)
		return key.Caller, nil
	case key.KeyID == "":
		return Caller{}, &Refusal{}
	}
	return key.authorize(prefix)
}
