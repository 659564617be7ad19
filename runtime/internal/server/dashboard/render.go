package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard/htmlform"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

//go:embed static templates
var embedded embed.FS

// The CSS and JavaScript are inlined in every page, so that /mcp and the pages under /oauth/ work
// even if the gateway does not route /app/.
var (
	style = concatenate("static/*.css")
	// The function wrapper lets the script run again when forms.js replaces the page in the same window.
	script                = "(() => {" + concatenate("static/*.js") + "})();"
	contentSecurityPolicy = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; img-src data:; connect-src 'self'; " +
		"style-src " + cspHash(style) + "; script-src " + cspHash(script)

	templates = parseTemplates()
)

// must panics on an error. It is only for reading embedded files, where a failure is a bug that any test would hit.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// concatenate joins the matching files. base.css or base.js goes first, since the others depend on it.
func concatenate(pattern string) string {
	var base, rest string
	for _, name := range must(fs.Glob(embedded, pattern)) {
		if content := string(must(embedded.ReadFile(name))); strings.HasPrefix(name, "static/base.") {
			base = content
		} else {
			rest += content
		}
	}
	return strings.ReplaceAll(base+rest, "\r\n", "\n") // browsers do this before they compute the CSP hash
}

func cspHash(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// parseTemplates returns a function for each page, by name, that parses the page with its layout.
// Parsing waits until first use, so that it does not slow the start of every dewee command.
func parseTemplates() map[string]func() (*template.Template, error) {
	pages := map[string]func() (*template.Template, error){}
	for _, name := range must(fs.Glob(embedded, "templates/*.html")) {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValues(func() (*template.Template, error) {
			page, err := template.New("page").Funcs(templateFuncs).Parse(string(must(embedded.ReadFile(name))))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return page.ParseFS(embedded, "templates/shared/*.html")
		})
	}
	return pages
}

// Render responds with the named template inside the layout. The template gets data as .Data.
func (r *Request) Render(name, title string, data any) error {
	parse, known := templates[name]
	if !known {
		return fmt.Errorf("there is no template %q", name)
	}
	parsed, err := parse()
	if err != nil {
		return err
	}
	var page *htmlform.Page
	build := func() error {
		var source bytes.Buffer
		if err := parsed.ExecuteTemplate(&source, "layout", r.newView(title, data)); err != nil {
			return err
		}
		r.response.Page, page = source.Bytes(), r.prepareForms(source.Bytes())
		return r.refill(page, parsed)
	}
	if r.Base != "" && r.problem != nil && r.HTTP.PostForm != nil { // showing a refused form may diff two large texts
		err = r.compute(build)
	} else {
		err = build()
	}
	if err == nil {
		r.writePage(page)
	}
	return err
}

// withNotice adds a notice to the top of a rendered page.
func withNotice(page []byte, notice string) []byte {
	const top = `<main id="main">`
	return bytes.Replace(page, []byte(top), []byte(top+`<p class="notice good" role="status">`+template.HTMLEscapeString(notice)+`</p>`), 1)
}

func (r *Request) writePage(page *htmlform.Page) {
	header := r.W.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", contentSecurityPolicy+r.formActionPolicy())
	status := http.StatusOK
	if r.problem != nil {
		status = httpx.Status(r.problem.Kind)
		maps.Copy(header, httpx.FaultHeaders(r.problem))
	}
	r.W.WriteHeader(status)
	page.Write(r.W, r.longTexts) //nolint:errcheck // fails only if the client has gone
}

// formActionPolicy returns the CSP rule that keeps forms on this site. The consent page goes without it:
// browsers apply the rule to every redirect after a form, and an app's callback may go anywhere.
func (r *Request) formActionPolicy() string {
	if r.allowExternalRedirect {
		return ""
	}
	return "; form-action 'self'"
}
