// Package signin tests logins and the dashboard's own pages from outside.
package signin

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	ann, bob, eve = "ann@example.test", "bob@example.test", "eve@example.test"
	otherPassword = "an altogether different one"
)

var (
	linkPattern = regexp.MustCompile(`\bhttp://\S+/app/(claim|join|reset)\?code=\w+`)
	keyPattern  = regexp.MustCompile(`goclaw_[0-9a-f]{32}`)
)

// runtimeOnly is for tests that do not involve the gateway. The runtime then trusts a test's X-Forwarded-For.
var runtimeOnly = harness.Options{Layout: harness.Serve}

func onBothDatabases(t *testing.T, test func(*testing.T, *harness.Instance)) {
	t.Helper()
	t.Parallel()
	harness.OnBothDatabases(t, runtimeOnly, test)
}

func start(t *testing.T, options harness.Options) *harness.Instance {
	t.Helper()
	t.Parallel()
	return harness.Start(t, options)
}

// form builds form values from name and value pairs.
func form(pairs ...string) url.Values {
	values := url.Values{}
	for ; len(pairs) > 0; pairs = pairs[2:] {
		values.Add(pairs[0], pairs[1])
	}
	return values
}

func find(t *testing.T, pattern *regexp.Regexp, text string) string {
	t.Helper()
	found := pattern.FindString(text)
	if found == "" {
		t.Fatalf("no %s in %.2000s", pattern, text)
	}
	return found
}

func linkOn(t *testing.T, page *harness.Response) string {
	t.Helper()
	return find(t, linkPattern, page.OK().Text())
}

func resetLink(t *testing.T, api harness.Client, user string) string {
	t.Helper()
	return find(t, linkPattern, api.Post("/v1/members/"+user+"/reset-link", nil).Want(http.StatusCreated).Body)
}

func codeOf(link string) string { return link[strings.Index(link, "=")+1:] }

func setRole(api harness.Client, user, role string) {
	api.Do(http.MethodPatch, "/v1/members/"+user, harness.Object{"role": role}).OK()
}

func remove(api harness.Client, user string) {
	api.Do(http.MethodDelete, "/v1/members/"+user, nil).OK()
}

func wantSignedOut(t *testing.T, visitor harness.Visitor) {
	t.Helper()
	if page := visitor.Page("/account"); !strings.HasPrefix(page.Path, "/app/sign-in") {
		t.Errorf("the browser is still signed in: %d at %s", page.Status, page.Path)
	}
}

func wantAt(t *testing.T, page *harness.Response, path string) {
	t.Helper()
	if page.Path != path {
		t.Errorf("the browser is at %s, want %s", page.Path, path)
	}
}

// wantReach checks which of the workspaces default and other a browser can open.
func wantReach(t *testing.T, visitor harness.Visitor, reached ...string) {
	t.Helper()
	var got []string
	for _, slug := range []string{"default", "other"} {
		if visitor.Get("/app/w/"+slug+"/members").Status == http.StatusOK {
			got = append(got, slug)
		}
	}
	if strings.Join(got, " ") != strings.Join(reached, " ") {
		t.Errorf("the browser reaches %q, want %q", got, reached)
	}
}
