// Package access decides who is calling and what they may do. A Principal is
// made from the credential alone, by a database read that starts after the
// request arrived, so revocation, expiry and a change of role hold at once.
package access

import (
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// Principal is who is acting. Every query on a tenant's data takes TenantID
// from here.
type Principal struct {
	TenantID string
	// UserID is empty for the gateway token, the server token and a key without an owner.
	UserID string
	Role   Role
	// Scopes is what the credential holds and its owner's role still allows.
	Scopes Scopes
	// Operator marks the gateway token, which runs the whole instance.
	Operator bool

	// KeyID is empty for the two tokens; their KeyPrefix is their name.
	KeyID     string
	KeyPrefix string
	ExpiresAt db.Time
}

// Agent is the agent that a request addresses, as it stood on arrival.
type Agent struct {
	ID            string
	Key           string
	MemoryVersion db.Version
}

// Caller is an admitted request: who is acting, through which agent, and the
// versions that in-memory copies must have to serve it.
type Caller struct {
	Principal

	// Agent is zero if the selector named no agent of the tenant.
	Agent         Agent
	SkillsVersion db.Version
}

// Operator is the gateway token's principal in a tenant.
func Operator(tenantID string) Principal {
	return Principal{TenantID: tenantID, Role: Owner, Scopes: AllScopes, Operator: true, KeyPrefix: "gateway-token"}
}

// memberMark starts the KeyID of a member who signed in, and so has no key.
const memberMark = "member:"

// SignedIn is the principal of a member in the dashboard: all that the role allows.
func SignedIn(tenantID, userID string, role Role) Principal {
	return Principal{TenantID: tenantID, UserID: userID, Role: role, Scopes: role.Scopes(), KeyID: memberMark + userID, KeyPrefix: "dashboard"}
}

// Require refuses a principal that lacks the scope.
func (p Principal) Require(scope Scopes) error {
	if !p.Scopes.Has(scope) {
		return fault.Forbidden("this needs the scope %s, on the key and in its owner's role", scope)
	}
	return nil
}

// Sees reports whether p may see what is private to a user: only that user
// and the operator may.
func (p Principal) Sees(userID string) bool {
	return p.Operator || (userID != "" && userID == p.UserID)
}

// ParseUserID gives a user id its one spelling. An empty id stays empty.
func ParseUserID(typed string) (string, error) {
	if err := text.CheckLine("the user id", typed, 255); err != nil {
		return "", err
	}
	return norm.NFC.String(strings.ToLower(strings.TrimSpace(typed))), nil
}
