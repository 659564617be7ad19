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
var files embed.FS

// The style and the script travel inside each page, so that /mcp and the pages
// under /oauth/ are whole even where the gateway does not route /app/.
var (
	style = concatenate("static/*.css")
	// Inside a function, the script can run again in a window that has been given a new page.
	script = "(() => {" + concatenate("static/*.js") + "})();"
	policy = "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; img-src data:; connect-src 'self'; " +
		"style-src " + hashSource(style) + "; script-src " + hashSource(script)

	templates = parseTemplates()
)

// must is for reading what is embedded, which fails in every test if it fails at all.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// concatenate puts the file named base first, for the others to build on.
func concatenate(pattern string) string {
	var base, rest string
	for _, name := range must(fs.Glob(files, pattern)) {
		if content := string(must(files.ReadFile(name))); strings.HasPrefix(name, "static/base.") {
			base = content
		} else {
			rest += content
		}
	}
	return strings.ReplaceAll(base+rest, "\r\n", "\n") // as a browser does before it hashes them
}

func hashSource(content string) string {
	sum := sha256.Sum256([]byte(content))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// parseTemplates returns each page, inside the layout, by its name. Every run of
// the dewee command would pay for parsing them at start, so each waits for its first use.
func parseTemplates() map[string]func() (*template.Template, error) {
	pages := map[string]func() (*template.Template, error){}
	for _, name := range must(fs.Glob(files, "templates/*.html")) {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = sync.OnceValues(func() (*template.Template, error) {
			page, err := template.New("page").Funcs(functions).Parse(string(must(files.ReadFile(name))))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			return page.ParseFS(files, "templates/shared/*.html")
		})
	}
	return pages
}

// Render answers with a template in the layout. The template finds data in .Data.
func (v *Visit) Render(name, title string, data any) error {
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
		if err := parsed.ExecuteTemplate(&source, "layout", v.view(title, data)); err != nil {
			return err
		}
		v.answer.Page, page = source.Bytes(), v.prepare(source.Bytes())
		return v.refill(page, parsed)
	}
	if v.Base != "" && v.problem != nil && v.R.PostForm != nil { // it may compare two large texts
		err = v.compute(build)
	} else {
		err = build()
	}
	if err == nil {
		v.writePage(page)
	}
	return err
}

// withNotice adds a notice to the top of a rendered page.
func withNotice(page []byte, notice string) []byte {
	const top = `<main id="main">`
	return bytes.Replace(page, []byte(top), []byte(top+`<p class="notice good" role="status">`+template.HTMLEscapeString(notice)+`</p>`), 1)
}

func (v *Visit) writePage(page *htmlform.Page) {
	header := v.W.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", policy+v.formPolicy())
	status := http.StatusOK
	if v.problem != nil {
		status = httpx.Status(v.problem.Kind)
		maps.Copy(header, httpx.Headers(v.problem))
	}
	v.W.WriteHeader(status)
	page.Write(v.W, v.longTexts) //nolint:errcheck // only a client that has gone fails it
}

// formPolicy keeps forms on this site. Browsers hold every redirect after a form
// to it, so it cannot be had where an app's callback may lead on anywhere.
func (v *Visit) formPolicy() string {
	if v.formLeaves {
		return ""
	}
	return "; form-action 'self'"
}
