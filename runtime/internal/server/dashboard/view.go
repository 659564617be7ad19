package dashboard

import (
	"crypto/rand"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard/htmlform"
)

// maxProblem bounds a message, which may quote what was typed.
const maxProblem = 4000

// view is what a template is given.
type view struct {
	Title string
	Data  any

	Session   account.Session
	Workspace account.Workspace
	Principal access.Principal
	Base      string
	// Area is /app or /oauth, under which the sign-in pages are.
	Area string
	// Form is the query, and what was posted.
	Form url.Values

	Notice, Problem string
	Style           template.CSS
	Script          template.JS

	visit *Visit
}

func (v *Visit) view(title string, data any) view {
	shown := view{
		Title: title, Data: data, Session: v.Session, Workspace: v.Workspace, Principal: v.Principal, Base: v.Base, Area: v.area,
		Form: v.form, Notice: v.takeCookie(noticeCookie), Style: template.CSS(style), Script: template.JS(script), visit: v,
	}
	if v.problem != nil {
		shown.Problem = sentence(text.Clip(v.problem.Message, maxProblem))
	}
	return shown
}

// Can reports whether the member's role has a scope, so that a page offers only what would be allowed.
func (w view) Can(scope string) (bool, error) {
	scopes, err := access.ParseScopes([]string{scope})
	return w.Principal.Scopes.Has(scopes), err
}

// Long stands for a text of some megabytes, in a textarea or a pre. The text goes straight
// to the browser, where the template would escape it into several copies of five times its size.
func (w view) Long(content string) string {
	long := htmlform.LongText{Placeholder: rand.Text(), Text: content}
	w.visit.longTexts = append(w.visit.longTexts, long)
	return long.Placeholder
}

// Owner stands for whoever is signed in, so that the script keeps their drafts from anyone else.
func (w view) Owner() string { return w.visit.owner() }

// HasConsole reports whether a link under /app/ would lead anywhere.
func (w view) HasConsole() bool { return w.visit.hasConsole() }

// Next is the address of the page of this list that starts at a cursor, or empty if there is none.
func (w view) Next(cursor string) string {
	if cursor == "" {
		return ""
	}
	next := *w.visit.R.URL
	query := next.Query()
	query.Set("cursor", cursor)
	if next.RawQuery = query.Encode(); w.visit.R.Method == http.MethodPost { // a refused form's address may have no page
		return w.visit.d.pageFor(&next)
	}
	return "?" + next.RawQuery
}

var functions = template.FuncMap{
	"dict": dict, "join": strings.Join, "sentence": sentence, "pathescape": url.PathEscape, "tone": tone,
	"number": number, "size": size, "duration": duration, "words": words, "indent": indent, "compare": compare,
	"place": placeOf, "list": func(values ...string) []string { return values },
}

// dict gives a shared template its arguments, as names and values in turn.
func dict(pairs ...any) (map[string]any, error) {
	named := map[string]any{}
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		name, _ := pairs[0].(string)
		named[name] = pairs[1]
	}
	if len(pairs) > 0 {
		return nil, errors.New("dict has a name without a value")
	}
	return named, nil
}

// sentence gives a fault's message a capital and a full stop. A first word that
// is a name, such as an address or a path, stays as it is.
func sentence(message string) string {
	word, _, _ := strings.Cut(message, " ")
	if first, size := utf8.DecodeRuneInString(word); size > 0 && !strings.ContainsAny(word, "@/._") {
		message = string(unicode.ToUpper(first)) + message[size:]
	}
	return strings.TrimSuffix(message, ".") + "."
}

// tone is the class that colours a status.
func tone(status string) string {
	switch status {
	case "on", "active", "completed", "connected", "published":
		return "good"
	case "running", "invited", "refused", "expired", "waiting_approval", "unknown_outcome", "connecting", "needs_scopes":
		return "warn"
	case "error", "failed", "revoked":
		return "bad"
	default:
		return ""
	}
}
