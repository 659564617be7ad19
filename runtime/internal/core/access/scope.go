package access

import (
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Scopes is a set of permissions.
type Scopes uint16

// The individual scopes.
const (
	OperatorRead Scopes = 1 << iota
	OperatorWrite
	OperatorAdmin
	ToolsRead
	ToolsWrite
	WorkspaceRead
	WorkspaceMemory
	WorkspaceConfigure
)

// The families of scopes. A scope in one family implies nothing in another.
const (
	OperatorScopes  = OperatorRead | OperatorWrite | OperatorAdmin
	ToolScopes      = ToolsRead | ToolsWrite
	WorkspaceScopes = WorkspaceRead | WorkspaceMemory | WorkspaceConfigure
	AllScopes       = OperatorScopes | ToolScopes | WorkspaceScopes
)

// scopeNames is in the order of the bits.
var scopeNames = []string{
	"operator.read", "operator.write", "operator.admin",
	"mcp.tools.read", "mcp.tools.write",
	"workspace.read", "workspace.memory", "workspace.configure",
}

// ParseScopes reads scope names.
func ParseScopes(names []string) (Scopes, error) {
	var scopes Scopes
	for _, name := range names {
		bit := slices.Index(scopeNames, name)
		if bit < 0 {
			return 0, fault.Invalid("%q is not a scope; the scopes are %s", name, strings.Join(scopeNames, ", "))
		}
		scopes |= 1 << bit
	}
	return scopes, nil
}

// Names lists the scopes in the set.
func (s Scopes) Names() []string {
	names := []string{}
	for bit, name := range scopeNames {
		if s.Has(1 << bit) {
			names = append(names, name)
		}
	}
	return names
}

func (s Scopes) String() string { return strings.Join(s.Names(), " ") }

// Has reports whether the set holds all of wanted.
func (s Scopes) Has(wanted Scopes) bool { return s&wanted == wanted }

// HasAny reports whether the set holds at least one of wanted.
func (s Scopes) HasAny(wanted Scopes) bool { return s&wanted != 0 }

// withImplied adds the lesser scopes that the scopes in s imply.
func (s Scopes) withImplied() Scopes {
	if s.Has(OperatorAdmin) {
		s |= OperatorWrite
	}
	if s.Has(OperatorWrite) {
		s |= OperatorRead
	}
	if s.Has(ToolsWrite) {
		s |= ToolsRead
	}
	if s.HasAny(WorkspaceScopes) {
		s |= WorkspaceRead
	}
	return s
}

// Value implements driver.Valuer. It stores the names, so that the bits can be renumbered.
func (s Scopes) Value() (driver.Value, error) { return s.String(), nil }

// Scan implements sql.Scanner. It ignores unknown scopes, which a newer replica may have stored
// during an upgrade.
func (s *Scopes) Scan(stored any) error {
	names, ok := stored.(string)
	if !ok {
		return fmt.Errorf("scopes stored as %T", stored)
	}
	*s = 0
	for name := range strings.FieldsSeq(names) {
		if bit := slices.Index(scopeNames, name); bit >= 0 {
			*s |= 1 << bit
		}
	}
	return nil
}
