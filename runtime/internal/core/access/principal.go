// Package access decides who is calling and what they may do. A Principal is built from the
// credential alone, by a database read that starts after the request arrived. So revocation, expiry
// and role changes take effect at once.
package access

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// Principal is the identity behind a request. Every query on a tenant's data takes TenantID from here.
type Principal struct {
	TenantID string
	// UserID is empty for the gateway token, the server token and a key without an owner.
	UserID string
	Role   Role
	// Scopes are the credential's scopes, limited to what its owner's role currently allows.
	Scopes Scopes
	// Operator is set for the gateway token, which administers the whole instance.
	Operator bool

	// KeyID is empty for the gateway token and the server token. KeyPrefix then holds the token's name.
	KeyID     string
	KeyPrefix string
	ExpiresAt db.Time
}

// Agent is the agent that a request addresses, as it was when the request arrived.
type Agent struct {
	ID            string
	Key           string
	MemoryVersion db.Version
}

// Caller is the result of authenticating a request: the principal, the agent, and the versions that
// cached data must have to serve the request.
type Caller struct {
	Principal

	// Agent is zero if the requested agent does not exist or is archived.
	Agent         Agent
	SkillsVersion db.Version
}

// Operator returns the gateway token's principal in a tenant.
func Operator(tenantID string) Principal {
	return Principal{TenantID: tenantID, Role: Owner, Scopes: AllScopes, Operator: true, KeyPrefix: "gateway-token"}
}

// memberKeyIDPrefix starts the KeyID of a member who is signed in to the dashboard, and so has no key.
const memberKeyIDPrefix = "member:"

// SignedIn returns the principal of a member in the dashboard, with every scope of the role.
func SignedIn(tenantID, userID string, role Role) Principal {
	return Principal{TenantID: tenantID, UserID: userID, Role: role, Scopes: role.Scopes(), KeyID: memberKeyIDPrefix + userID, KeyPrefix: "dashboard"}
}

// Require returns a Forbidden fault if p lacks the scope.
func (p Principal) Require(scope Scopes) error {
	if !p.Scopes.Has(scope) {
		return fault.Forbidden("this needs the scope %s, on the key and in its owner's role", scope)
	}
	return nil
}

// CanSee reports whether p may see a user's private data. Only that user and the operator may.
func (p Principal) CanSee(userID string) bool {
	return p.Operator || (userID != "" && userID == p.UserID)
}

// ParseUserID validates and normalizes a user id. An empty id stays empty.
func ParseUserID(id string) (string, error) {
	if err := text.CheckLine("the user id", id, 255); err != nil {
		return "", err
	}
	return norm.NFC.String(strings.ToLower(strings.TrimSpace(id))), nil
}
