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

// The cost limit of matching one grant with its server's tools, which is at most about a second.
const (
	// maxSteps counts comparisons of one part of a pattern with one tool's name.
	maxSteps = 10_000_000
	// guessSteps is what it takes to search one tool's name for a typo.
	guessSteps = maxTypoWords * maxTypoWords

	tooManyPatterns = "too many patterns for the number of its server's tools; use fewer, or whole names"
)

// plainPattern is a denial that may match nothing: it is for tools that come later.
// One with other characters is likelier a regular expression, or several names run together.
var plainPattern = regexp.MustCompile(`^[\pL\pN_.-]*\*[\pL\pN_.*-]*$`)

// toolIndex is every tool that a server has ever listed, by name, as grants are matched with them.
type toolIndex struct {
	server string
	tools  []indexedTool
}

type indexedTool struct {
	name          string
	own, registry spelling
	listed        bool
	// listingVersion is the tenant's version when the tool last came or went.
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
	x.tools = append(x.tools, indexedTool{name, spellingOf(name), spellingOf(RegistryName(x.server, name)), p.listed, p.listingVersion})
}

func (x *toolIndex) where(test func(*indexedTool) bool) (found []*indexedTool) {
	for i := range x.tools {
		if test(&x.tools[i]) {
			found = append(found, &x.tools[i])
		}
	}
	return found
}

func isSeparator(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;|", r) }

// steps is the cost of matching a grant's lists with every tool as they are written.
func (x *toolIndex) steps(r rule) int {
	parts := 0
	for _, entry := range slices.Concat(r.Allow, r.Deny) {
		parts += len(strings.FieldsFunc(entry, isSeparator)) + strings.Count(entry, "*")
	}
	return parts * len(x.tools)
}

// split returns the names in one entry of a list. It is one name only if some tool has those separators in its own.
func (x *toolIndex) split(entry string) []string {
	names := strings.FieldsFunc(entry, isSeparator)
	if len(names) == 0 || names[0] == entry {
		return []string{entry}
	}
	whole := strings.ToLower(entry)
	if slices.ContainsFunc(x.tools, func(t indexedTool) bool { return matches(whole, t.own.lower) }) {
		return []string{entry}
	}
	return names
}

// deniedBy returns the tools that a denial is for. If it fits no tool's own name,
// it is read in the other ways that may have been meant, and guessed is set.
func (x *toolIndex) deniedBy(denial string) (tools []*indexedTool, guessed bool) {
	pattern := spellingOf(denial)
	if tools = x.where(func(t *indexedTool) bool { return pattern.matches(t.own) }); len(tools) > 0 {
		return tools, false
	}
	// An import or a renaming of the server can leave its name, or an earlier one, in front.
	_, afterPrefix, qualified := strings.Cut(denial, "__")
	if !qualified {
		afterPrefix = strings.TrimPrefix(pattern.snake, spellingOf(x.server).snake+"_")
	}
	qualified = qualified || strings.HasPrefix(pattern.lower, Prefix)
	bare, wild := spellingOf(afterPrefix), strings.Contains(denial, "*")
	return x.where(func(t *indexedTool) bool {
		return qualified && pattern.matches(t.registry) || len(bare.words) > 0 && bare.matches(t.own) || wild && bare.nearlyMatches(t.own)
	}), true
}

// effect is what a grant comes to, given the tools that its server has listed.
// Wherever it is unclear what a denial was meant to cover, more is refused and never less.
type effect struct {
	allow  []string
	denied map[string]bool
	// unmatched are denials that name no tool. Any tool may be the one that was meant, so they suspend the grant.
	unmatched []string
	// withheld came since the denials were reviewed, while a denied tool went. One of them may be that tool, renamed.
	withheld []string
	// version changes with the grant and with what it withholds, so that an edit cannot release a tool unseen.
	version  int64
	warnings []string
	steps    int
}

func (e *effect) suspended() bool { return len(e.unmatched) > 0 || e.tooCostly() }

func (e *effect) tooCostly() bool { return e.steps > maxSteps }

func (e *effect) permits(tool string) bool {
	return !e.suspended() && !slices.Contains(e.withheld, tool) && e.covers(tool)
}

// covers reports whether the lists let a tool through, even if the grant is suspended or withholds it for now.
func (e *effect) covers(tool string) bool {
	return !e.denied[tool] && (len(e.allow) == 0 || slices.ContainsFunc(e.allow, func(pattern string) bool { return matches(pattern, tool) }))
}

func (e *effect) warn(format string, args ...any) {
	if len(e.warnings) < maxWarnings {
		e.warnings = append(e.warnings, fmt.Sprintf(format, args...))
	}
}

func (x *toolIndex) effectOf(r rule) *effect {
	e := &effect{allow: r.Allow, denied: map[string]bool{}, version: r.Version, steps: x.steps(r)}
	if len(x.tools) == 0 {
		if len(r.Allow)+len(r.Deny) > 0 {
			e.warn("%s has not listed its tools yet, so these names are not checked; if a denial then names no tool, the grant allows nothing", x.server)
		}
		return e
	}
	for _, entry := range r.Deny {
		x.denyEntry(e, entry, r.Unchecked)
	}
	if e.tooCostly() {
		return &effect{version: r.Version, steps: e.steps, warnings: []string{"this grant allows nothing, because it has " + tooManyPatterns}}
	}
	x.withholdNewTools(e, r.ReviewedVersion)
	for _, allowed := range r.Allow {
		if !slices.ContainsFunc(x.tools, func(t indexedTool) bool { return t.listed && matches(allowed, t.name) }) {
			e.warn("the allowed %.100q matches no tool that %s lists; check the spelling", allowed, x.server)
		}
	}
	if e.suspended() {
		e.warnings = slices.Insert(e.warnings, 0, fmt.Sprintf(
			"this grant allows nothing, because %s has listed no tool for the denial %s; correct the spelling or, for a tool that may come later, grant it again with * in the name",
			x.server, quoteFew(e.unmatched)))
	}
	return e
}

// denyEntry stops at the cost limit. Splitting an entry compares it with every tool too.
func (x *toolIndex) denyEntry(e *effect, entry string, unchecked bool) {
	if e.tooCostly() {
		return
	}
	for _, denial := range x.split(entry) {
		if x.deny(e, denial, unchecked); e.tooCostly() {
			return
		}
	}
}

// deny lets a pattern wait for a later tool only if its author could be told that it fits none so far.
func (x *toolIndex) deny(e *effect, denial string, unchecked bool) {
	tools, guessed := x.deniedBy(denial)
	if guessed && strings.Contains(denial, "*") {
		e.steps += guessSteps * len(x.tools)
	}
	for _, t := range tools {
		e.denied[t.name] = true
	}
	switch {
	case len(tools) == 0 && (unchecked || !plainPattern.MatchString(denial)):
		e.unmatched = append(e.unmatched, denial)
	case len(tools) == 0:
		e.warn("the denial %.100q matches no tool that %s has listed, so it denies nothing yet", denial, x.server)
	case guessed:
		e.warn("the denial %.100q matches no tool as it is written, and is taken to mean %s", denial, quoteFew(namesOf(tools)))
	}
}

func (x *toolIndex) withholdNewTools(e *effect, reviewedVersion int64) {
	gone := x.where(func(t *indexedTool) bool { return !t.listed && t.listingVersion > reviewedVersion && e.denied[t.name] })
	added := x.where(func(t *indexedTool) bool { return t.listed && t.listingVersion > reviewedVersion && e.covers(t.name) })
	if len(gone) == 0 || len(added) == 0 {
		return
	}
	for _, t := range slices.Concat(gone, added) {
		e.version = max(e.version, t.listingVersion)
	}
	e.withheld = namesOf(added)
	e.warnings = slices.Insert(e.warnings, 0, fmt.Sprintf(
		"%s no longer lists the denied %s, and may have renamed it, so %s cannot be called; bring the denials up to date or, if they are right, save them in the dashboard or grant again with --expected-version %d",
		x.server, quoteFew(namesOf(gone)), quoteFew(e.withheld), e.version))
}

func namesOf(tools []*indexedTool) (names []string) {
	for _, t := range tools {
		names = append(names, t.name)
	}
	return names
}

// quoteFew lists names for a message, the first few of them in full.
func quoteFew(names []string) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, fmt.Sprintf("%.100q", name))
	}
	return text.FirstFew(quoted, 5)
}
