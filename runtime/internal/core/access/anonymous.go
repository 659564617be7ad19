package access

// anonymousKey is a KeyID that no credential has. An empty one would stand for
// the gateway token, whose conversations are kept under it.
const anonymousKey = "anonymous"

// Anonymous is p with its workspace, role and scopes, but without its identity.
// It owns nothing, sees nothing private, and cannot be admitted again.
func (p Principal) Anonymous() Principal {
	return Principal{TenantID: p.TenantID, Role: p.Role, Scopes: p.Scopes, KeyID: anonymousKey, KeyPrefix: p.KeyPrefix}
}

// IsAnonymous tells a principal from Anonymous from a credential that has no user.
func (p Principal) IsAnonymous() bool { return p.KeyID == anonymousKey }
