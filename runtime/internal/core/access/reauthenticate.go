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

// StoredIdentity is what work that outlives its request keeps of its caller. It holds
// no secret and no permission, only where to look them up again.
type StoredIdentity struct {
	TenantID string `db:"tenant_id"`
	// Agent is an id or a key.
	Agent    string `db:"agent_id"`
	KeyID    string `db:"key_id"`
	Operator bool   `db:"by_operator"`
}

// StoredIdentity is how to find p again, acting through the agent.
func (p Principal) StoredIdentity(agent string) StoredIdentity {
	return StoredIdentity{TenantID: p.TenantID, Agent: agent, KeyID: p.KeyID, Operator: p.Operator}
}

// Reauthenticate admits a caller again by a fresh read, under the rules for a request.
// The error is a *Refusal if the key no longer admits its holder, and a NotFound
// fault if the agent is archived. Rotating a key changes nothing here.
func Reauthenticate(ctx context.Context, q db.Querier, standing StoredIdentity) (Caller, error) {
	caller, err := lookUpIdentity(ctx, q, standing)
	if err == nil && caller.Agent.ID == "" {
		return Caller{}, fault.New(fault.KindNotFound, "agent_not_found", "the agent does not exist, or is archived")
	}
	return caller, err
}

// ReauthenticateWriter is Resume for a turn or a run, which goes on only while its starter
// could start it again. A refusal is a *fault.Error that names the work.
func ReauthenticateWriter(ctx context.Context, q db.Querier, standing StoredIdentity, work string) (Caller, error) {
	caller, err := Reauthenticate(ctx, q, standing)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		reason := cmp.Or(refusal.Reason, ReasonRevoked)
		return caller, fault.New(fault.KindForbidden, reason, "the key that started the %s no longer works (%s)", work, reason)
	} else if err != nil {
		return caller, err
	}
	return caller, caller.Require(OperatorWrite)
}

// ReauthenticatePrincipal is Resume for work that goes through no agent.
func ReauthenticatePrincipal(ctx context.Context, q db.Querier, standing StoredIdentity) (Principal, error) {
	caller, err := lookUpIdentity(ctx, q, standing)
	return caller.Principal, err
}

func lookUpIdentity(ctx context.Context, q db.Querier, standing StoredIdentity) (Caller, error) {
	userID, signedIn := strings.CutPrefix(standing.KeyID, memberMark)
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
		WHERE t.id = $1`, standing.TenantID, selector(standing.Agent), standing.KeyID, userID).
		Scan(key.agentFields(&key.KeyID, &key.UserID, &key.Scopes, &key.ExpiresAt, &key.revoked, &key.Role, &prefix)...)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return Caller{}, &Refusal{}
	case err != nil:
		return Caller{}, err
	case standing.Operator:
		key.Principal = Operator(standing.TenantID)
		return key.Caller, nil
	case signedIn && key.Role != "":
		key.Principal = SignedIn(standing.TenantID, userID, key.Role)
		return key.Caller, nil
	case key.KeyID == "":
		return Caller{}, &Refusal{}
	}
	return key.admit(prefix)
}
