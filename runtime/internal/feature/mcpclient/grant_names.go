package mcpclient

import (
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// ownName turns a registry name into the server's own, which outlasts a renaming.
func (e *entry) ownName(typed string) string {
	name := strings.TrimSpace(typed)
	if known := e.tool(name); known != nil {
		name = known.approved.Name
	}
	return strings.TrimPrefix(name, Prefix+segment(e.Name)+"__")
}

func (e *entry) ownNames(typed []string) []string {
	var names []string
	for _, name := range typed {
		names = append(names, e.ownName(name))
	}
	return names
}

// splitAll gives each name an entry of its own. Until the tools are known, a space may be part of a name.
func (e *entry) splitAll(typed []string) (names []string) {
	for _, entry := range typed {
		if entry = strings.TrimSpace(entry); len(e.pins) == 0 {
			names = append(names, entry)
		} else {
			names = append(names, e.index().split(entry)...)
		}
	}
	return names
}

// lacks reports whether typed is a whole name, of no tool that the server has listed.
func (e *entry) lacks(typed string) bool {
	name := strings.TrimSpace(typed)
	return name != "" && !strings.Contains(name, "*") && e.tool(name) == nil
}

// checkDenial refuses a denial that would let through the tool that was meant.
func (e *entry) checkDenial(typed string) error {
	switch {
	case strings.Contains(typed, "*") && e.fitsOnlyTheRegistry(typed):
		return fault.Invalid("%.100q is matched with the names that %s gives its tools, not with registry names; write it for those", typed, e.Name)
	case e.lacks(typed) && segmentOf(typed) != "" && marked.MatchString(typed): // a hash cannot be turned back
		return fault.Invalid("%s has listed no tool %.100q; deny it by the server's own name for it", e.Name, typed)
	case e.lacks(typed) && len(e.pins) > 0:
		return fault.Invalid("%s has listed no tool %.100q; check the spelling, or add * to deny a tool that may come later", e.Name, typed)
	case len(e.pins) > 0 && e.index().effectOf(rule{Deny: list{typed}}).suspended():
		return fault.Invalid("%.100q matches no tool of %s; a pattern has no special character but *", typed, e.Name)
	}
	return nil
}

// fitsOnlyTheRegistry reports whether a pattern is written for registry names in
// a way that ownName cannot undo: for another server's, or for a name that was rewritten.
func (e *entry) fitsOnlyTheRegistry(pattern string) bool {
	if !strings.HasPrefix(pattern, Prefix) && !strings.Contains(pattern, "__") {
		return false
	}
	own := e.ownName(pattern)
	misses := segmentOf(own) != ""
	for name, known := range e.pins {
		if matches(pattern, name) {
			return false // the server's own names look like this
		}
		misses = misses || matches(pattern, known.registryName) && !matches(own, name)
	}
	return misses
}
