package mcpclient

import (
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// ownName converts a registry name to the server's own name for the tool, which survives a server rename.
func (e *serverEntry) ownName(input string) string {
	name := strings.TrimSpace(input)
	if pinned := e.findTool(name); pinned != nil {
		name = pinned.approved.Name
	}
	return strings.TrimPrefix(name, ToolPrefix+serverSegment(e.Name)+"__")
}

func (e *serverEntry) ownNames(input []string) []string {
	var names []string
	for _, name := range input {
		names = append(names, e.ownName(name))
	}
	return names
}

// splitEntries gives each name its own entry. It splits nothing while the server's tools are
// unknown, because a space may be part of a name.
func (e *serverEntry) splitEntries(input []string) (names []string) {
	for _, entry := range input {
		if entry = strings.TrimSpace(entry); len(e.pins) == 0 {
			names = append(names, entry)
		} else {
			names = append(names, e.index().split(entry)...)
		}
	}
	return names
}

// isUnknownTool reports whether input is a name, not a pattern, that the server has never listed.
func (e *serverEntry) isUnknownTool(input string) bool {
	name := strings.TrimSpace(input)
	return name != "" && !strings.Contains(name, "*") && e.findTool(name) == nil
}

// checkDenial refuses a denial that would miss the tool that its author meant.
func (e *serverEntry) checkDenial(input string) error {
	switch {
	case strings.Contains(input, "*") && e.matchesOnlyRegistryNames(input):
		return fault.Invalid("%.100q is matched with the names that %s gives its tools, not with registry names; write it for those", input, e.Name)
	case e.isUnknownTool(input) && parseSegment(input) != "" && hashSuffix.MatchString(input): // a hashed name cannot be converted back
		return fault.Invalid("%s has listed no tool %.100q; deny it by the server's own name for it", e.Name, input)
	case e.isUnknownTool(input) && len(e.pins) > 0:
		return fault.Invalid("%s has listed no tool %.100q; check the spelling, or add * to deny a tool that may come later", e.Name, input)
	case len(e.pins) > 0 && e.index().evaluate(grantRow{Deny: stringList{input}}).suspended():
		return fault.Invalid("%.100q matches no tool of %s; a pattern has no special character but *", input, e.Name)
	}
	return nil
}

// matchesOnlyRegistryNames reports whether a pattern is written for registry names that ownName
// cannot convert: those with another server's prefix, and those that RegistryName has rewritten.
func (e *serverEntry) matchesOnlyRegistryNames(pattern string) bool {
	if !strings.HasPrefix(pattern, ToolPrefix) && !strings.Contains(pattern, "__") {
		return false
	}
	own := e.ownName(pattern)
	misses := parseSegment(own) != ""
	for name, pinned := range e.pins {
		if matchGlob(pattern, name) {
			return false // the pattern also matches one of the server's own names
		}
		misses = misses || matchGlob(pattern, pinned.registryName) && !matchGlob(own, name)
	}
	return misses
}
