package access

import "slices"

// Role is a member's role in a tenant. It limits what the member's keys may do.
type Role string

// The roles.
const (
	Viewer Role = "viewer"
	Member Role = "member"
	Admin  Role = "admin"
	Owner  Role = "owner"
)

var rolesByRank = []Role{Viewer, Member, Admin, Owner}

// Valid reports whether r is one of the four roles.
func (r Role) Valid() bool { return slices.Contains(rolesByRank, r) }

// AtLeast reports whether r ranks as high as other.
func (r Role) AtLeast(other Role) bool {
	return slices.Index(rolesByRank, r) >= slices.Index(rolesByRank, other)
}

// AndBelow lists the roles up to r, lowest first.
func (r Role) AndBelow() []Role { return slices.Clone(rolesByRank[:slices.Index(rolesByRank, r)+1]) }

// Scopes returns every scope that the role allows.
func (r Role) Scopes() Scopes {
	const reading = OperatorRead | ToolsRead | WorkspaceRead
	switch r {
	case Viewer:
		return reading
	case Member:
		return reading | OperatorWrite | ToolsWrite | WorkspaceMemory
	case Admin, Owner:
		return AllScopes
	default:
		return 0
	}
}

// LeastRole returns the lowest role that allows the scopes.
func LeastRole(scopes Scopes) Role {
	return rolesByRank[slices.IndexFunc(rolesByRank, func(r Role) bool { return r.Scopes().Has(scopes) })]
}
