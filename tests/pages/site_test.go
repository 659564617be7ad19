// Package pages tests the dashboard's content pages from outside, in each role.
package pages

import (
	"bytes"
	"io"
	"mime/multipart"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	ann = "ann@example.test"
	bob = "bob@example.test"

	// hostile would end any element or attribute that it was written into unescaped.
	hostile = `"'><img src=x onerror=alert(1)><!--{{.}}`
)

// A site is an instance with a browser for each role. Ann and Bob are members, and
// the stranger is an admin of another workspace.
type site struct {
	*harness.Instance

	admin, ann, bob, viewer, stranger harness.Visitor
}

var options = harness.Options{Env: harness.RaisedLimits().With(harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1"})}

func newSite(in *harness.Instance) site {
	in.Operator().CreateTenant("other")
	return site{
		Instance: in, admin: in.Owner(), ann: in.SignedIn(ann, "member"), bob: in.SignedIn(bob, "member"),
		viewer: in.SignedIn("vic@example.test", "viewer"), stranger: in.SignedInTo("other", "sam@example.test", "admin"),
	}
}

func start(t *testing.T) site {
	t.Parallel()
	return newSite(harness.Start(t, options))
}

// form builds form values from name and value pairs.
func form(pairs ...string) url.Values {
	values := url.Values{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		values.Add(pairs[0], pairs[1])
	}
	return values
}

// upload sends a form with files, given as name and content pairs.
func upload(v harness.Visitor, path string, fields url.Values, files ...string) *harness.Response {
	var body bytes.Buffer // writing to memory does not fail
	parts := multipart.NewWriter(&body)
	for name := range fields {
		_ = parts.WriteField(name, fields.Get(name))
	}
	for ; len(files) > 0; files = files[2:] {
		part, _ := parts.CreateFormFile("files", files[0])
		_, _ = io.WriteString(part, files[1])
	}
	parts.Close()
	return v.Follow(v.With("Content-Type", parts.FormDataContentType()).Post(v.Base+path, &body))
}

// find returns the first group of a pattern in a page's source.
func find(t *testing.T, page *harness.Response, pattern string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page.Body)
	if match == nil {
		t.Fatalf("%s has no %s: %s", page.Path, pattern, page.Text())
	}
	return match[1]
}

func field(t *testing.T, page *harness.Response, name string) string {
	t.Helper()
	return find(t, page, `name="`+name+`" value="([^"]*)"`)
}

// staysText fails unless the page shows the hostile text, and only as text.
func staysText(t *testing.T, page *harness.Response) {
	t.Helper()
	if page.OK().Shows(hostile); strings.Contains(page.Body, "<img") {
		t.Errorf("%s has a user's markup", page.Path)
	}
}
