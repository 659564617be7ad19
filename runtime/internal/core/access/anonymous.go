package access

// anonymousKey is a KeyID that no credential has. An empty KeyID would not do, because the gateway
// token's conversations are stored with an empty KeyID.
const anonymousKey = "anonymous"

// Anonymous returns p with its workspace, role and scopes, but without its identity. The result
// owns nothing, sees nothing private, and cannot be reauthenticated.
func (p Principal) Anonymous() Principal {
	return Principal{TenantID: p.TenantID, Role: p.Role, Scopes: p.Scopes, KeyID: anonymousKey, KeyPrefix: p.KeyPrefix}
}

// IsAnonymous reports whether p came from Anonymous. It is false for a credential that merely has no user.
func (p Principal) IsAnonymous() bool { return p.KeyID == anonymousKey }
