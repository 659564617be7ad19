package mcpclient

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const maxWarnings = 10

// The cost of matching one grant against its server's tools is counted in steps, and limited to about a second.
const (
	// maxSteps is the limit. A step compares one part of a pattern with one tool's name.
	maxSteps = 10_000_000
	// typoSearchSteps is the cost of searching one tool's name for a typo.
	typoSearchSteps = maxTypoWords * maxTypoWords

	tooManyPatterns = "too many patterns for the number of its server's tools; use fewer, or whole names"
)

// plainPattern matches a wildcard denial such as purge_*, which is accepted even if it matches no tool,
// because it can be meant for future tools. A denial with other characters is more likely a regular
// expression, or several names run together.
var plainPattern = regexp.MustCompile(`^[\pL\pN_.-]*\*[\pL\pN_.*-]*$`)

// toolIndex holds a server's stored tools, including those that it no longer lists, for matching against grants.
type toolIndex struct {
	server string
	tools  []indexedTool
}

type indexedTool struct {
	name          string
	own, registry nameForms
	listed        bool
	// listingVersion is the tenant's version when the tool last appeared or disappeared.
	listingVersion int64
}

func newToolIndex(server string, pins map[string]*pin) *toolIndex {
	index := &toolIndex{server: server}
	for _, name := range slices.Sorted(maps.Keys(pins)) {
		index.add(name, pins[name])
	}
	return index
}

func (x *toolIndex) add(name string, p *pin) {
	x.tools = append(x.tools, indexedTool{name, newNameForms(name), newNameForms(RegistryName(x.server, name)), p.listed, p.listingVersion})
}

func (x *toolIndex) filter(keep func(*indexedTool) bool) (found []*indexedTool) {
	for i := range x.tools {
		if keep(&x.tools[i]) {
			found = append(found, &x.tools[i])
		}
	}
	return found
}

func isSeparator(r rune) bool {
	return unicode.IsSpace(r) || strings.ContainsRune(",;|", r)
}

// cost returns the number of steps needed to match a grant's lists against every tool, typos aside.
func (x *toolIndex) cost(grant grantRow) int {
	parts := 0
	for _, entry := range slices.Concat(grant.Allow, grant.Deny) {
		parts += len(strings.FieldsFunc(entry, isSeparator)) + strings.Count(entry, "*")
	}
	return parts * len(x.tools)
}

// split splits a list entry at separators, unless the whole entry matches a tool's name.
func (x *toolIndex) split(entry string) []string {
	names := strings.FieldsFunc(entry, isSeparator)
	if len(names) == 0 || names[0] == entry {
		return []string{entry}
	}
	whole := strings.ToLower(entry)
	if slices.ContainsFunc(x.tools, func(t indexedTool) bool { return matchGlob(whole, t.own.lower) }) {
		return []string{entry}
	}
	return names
}

// deniedBy returns the tools that a denial covers. If the denial matches no tool's own name, deniedBy sets
// guessed, and tries it as a registry name, without a server prefix and, if it has a *, with a typo corrected.
func (x *toolIndex) deniedBy(denial string) (tools []*indexedTool, guessed bool) {
	pattern := newNameForms(denial)
	if tools = x.filter(func(t *indexedTool) bool { return pattern.matches(t.own) }); len(tools) > 0 {
		return tools, false
	}
	// After an import or a rename, the denial may start with the server's current or former name.
	_, afterPrefix, qualified := strings.Cut(denial, "__")
	if !qualified {
		afterPrefix = strings.TrimPrefix(pattern.snake, newNameForms(x.server).snake+"_")
	}
	qualified = qualified || strings.HasPrefix(pattern.lower, ToolPrefix)
	unprefixed, hasWildcard := newNameForms(afterPrefix), strings.Contains(denial, "*")
	return x.filter(func(t *indexedTool) bool {
		return qualified && pattern.matches(t.registry) || len(unprefixed.words) > 0 && unprefixed.matches(t.own) ||
			hasWildcard && unprefixed.matchesWithTypo(t.own)
	}), true
}

// policy is the result of evaluating a grant against the tools that its server has listed. If it is
// unclear what a denial was meant to cover, the policy refuses more tools, never fewer.
type policy struct {
	allow  []string
	denied map[string]bool
	// unmatched are denials that match no tool. They could mean any tool, so they suspend the grant.
	unmatched []string
	// withheld are the tools that appeared after the denials were last reviewed, if a denied tool
	// has also disappeared since then. One of them may be the denied tool under a new name.
	withheld []string
	// version is the grant's stored version or, if tools are withheld, the version of the later listing
	// that caused it. An edit that expects the stored version then fails, so an admin cannot release a
	// tool that they have not seen.
	version  int64
	warnings []string
	steps    int
}

func (pol *policy) suspended() bool { return len(pol.unmatched) > 0 || pol.tooCostly() }

func (pol *policy) tooCostly() bool { return pol.steps > maxSteps }

func (pol *policy) allows(tool string) bool {
	return !pol.suspended() && !slices.Contains(pol.withheld, tool) && pol.listsAllow(tool)
}

// listsAllow reports whether the allow and deny lists permit a tool, ignoring suspension and withholding.
func (pol *policy) listsAllow(tool string) bool {
	return !pol.denied[tool] && (len(pol.allow) == 0 || slices.ContainsFunc(pol.allow, func(pattern string) bool { return matchGlob(pattern, tool) }))
}

func (pol *policy) warn(format string, args ...any) {
	if len(pol.warnings) < maxWarnings {
		pol.warnings = append(pol.warnings, fmt.Sprintf(format, args...))
	}
}

func (x *toolIndex) evaluate(grant grantRow) *policy {
	pol := &policy{allow: grant.Allow, denied: map[string]bool{}, version: grant.Version, steps: x.cost(grant)}
	if len(x.tools) == 0 {
		if len(grant.Allow)+len(grant.Deny) > 0 {
			pol.warn("%s has not listed its tools yet, so these names are not checked; if a denial then names no tool, the grant allows nothing", x.server)
		}
		return pol
	}
	for _, entry := range grant.Deny {
		x.denyEntry(pol, entry, grant.Unchecked)
	}
	if pol.tooCostly() {
		return &policy{version: grant.Version, steps: pol.steps, warnings: []string{"this grant allows nothing, because it has " + tooManyPatterns}}
	}
	x.withholdNewTools(pol, grant.ReviewedVersion)
	for _, allowed := range grant.Allow {
		if !slices.ContainsFunc(x.tools, func(t indexedTool) bool { return t.listed && matchGlob(allowed, t.name) }) {
			pol.warn("the allowed %.100q matches no tool that %s lists; check the spelling", allowed, x.server)
		}
	}
	if pol.suspended() {
		pol.warnings = slices.Insert(pol.warnings, 0, fmt.Sprintf(
			"this grant allows nothing, because %s has listed no tool for the denial %s; correct the spelling or, for a tool that may come later, grant it again with * in the name",
			x.server, quoteFew(pol.unmatched)))
	}
	return pol
}

// denyEntry applies the denials in one list entry, and stops at the cost limit. It checks the limit
// before splitting, because splitting also compares the entry with every tool.
func (x *toolIndex) denyEntry(pol *policy, entry string, unchecked bool) {
	if pol.tooCostly() {
		return
	}
	for _, denial := range x.split(entry) {
		if x.deny(pol, denial, unchecked); pol.tooCostly() {
			return
		}
	}
}

// deny applies one denial to pol. A denial that matches no tool suspends the grant, unless it is a plainPattern.
// In an unchecked grant even a plainPattern does, because its author was never warned of the mismatch.
func (x *toolIndex) deny(pol *policy, denial string, unchecked bool) {
	tools, guessed := x.deniedBy(denial)
	if guessed && strings.Contains(denial, "*") {
		pol.steps += typoSearchSteps * len(x.tools)
	}
	for _, t := range tools {
		pol.denied[t.name] = true
	}
	switch {
	case len(tools) == 0 && (unchecked || !plainPattern.MatchString(denial)):
		pol.unmatched = append(pol.unmatched, denial)
	case len(tools) == 0:
		pol.warn("the denial %.100q matches no tool that %s has listed, so it denies nothing yet", denial, x.server)
	case guessed:
		pol.warn("the denial %.100q matches no tool as it is written, and is taken to mean %s", denial, quoteFew(toolNames(tools)))
	}
}

func (x *toolIndex) withholdNewTools(pol *policy, reviewedVersion int64) {
	gone := x.filter(func(t *indexedTool) bool {
		return !t.listed && t.listingVersion > reviewedVersion && pol.denied[t.name]
	})
	added := x.filter(func(t *indexedTool) bool {
		return t.listed && t.listingVersion > reviewedVersion && pol.listsAllow(t.name)
	})
	if len(gone) == 0 || len(added) == 0 {
		return
	}
	for _, t := range slices.Concat(gone, added) {
		pol.version = max(pol.version, t.listingVersion)
	}
	pol.withheld = toolNames(added)
	pol.warnings = slices.Insert(pol.warnings, 0, fmt.Sprintf(
		"%s no longer lists the denied %s, and may have renamed it, so %s cannot be called; bring the denials up to date or, if they are right, save them in the dashboard or grant again with --expected-version %d",
		x.server, quoteFew(toolNames(gone)), quoteFew(pol.withheld), pol.version))
}

func toolNames(tools []*indexedTool) (names []string) {
	for _, t := range tools {
		names = append(names, t.name)
	}
	return names
}

func quoteFew(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	return text.FirstFew(quoted, 5)
}
