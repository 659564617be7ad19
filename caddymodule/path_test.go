package caddymodule

import (
	"flag"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var alwaysRouted = []string{
	"/mcp/server", "/mcp", "/mcp/workspace", "/health",
	"/mcp/server?", "/mcp/server?agent=a%20b&next=/../bridge;%zz",
	"/.well-known/oauth-protected-resource",
	"/.well-known/oauth-protected-resource/mcp/server",
	"/.well-known/oauth-protected-resource/v1.2/a_b-c~",
	"/.well-known/oauth-authorization-server",
	"/oauth/token", "/oauth/authorize?redirect_uri=http://localhost/../x",
}

var consoleRouted = []string{
	"/", "/?welcome", "/app/", "/app/assets/app.css", "/v1/mcp/servers", "/v1/mcp/bridge",
	"/v1/documents/my%20notes.md", "/v1/documents/ghi%20ch%c3%ba%E6%97%A5.md", "/v1/documents/chú.md",
	"/v1/documents/a%2Fb.md", "/v1/documents/a;b=c.md", "/v1/documents/100%25.md", "/v1/documents/%2541",
	"/v1/documents/a%5Cb", "/v1/documents/%3F%23", "/v1/documents/.env", "/v1/documents/a..b/...",
	`/v1/documents/{env.HOME}|"[x]"%2F`, "/v1/documents/folder/",
}

var neverRouted = []string{
	"/mcp/bridge", "/mcp/bridge?/mcp/server", "/mcp/", "/mcp/other", "/mcpx", "/mcp/server/x", "/mcp/serverx",
	"/mcp/server/", "//mcp/server", "/mcp//server", "/mcp/./server", "/./mcp/server", "/mcp/server/.",
	"/mcp/x/../server", "/mcp/bridge/../server", "/mcp/server/../bridge", "//MCP/x/../%73erver",
	"/mcp/%73erver", "/%6dcp", "/mcp%2Fserver", "/mcp/%2573erver", "/mcp/server%00", "/mcp/server%20", "/mcp/server%3F",
	`/mcp\server`, "/mcp/server;x", "/mcp;x/server", "/mcp/server#x", "/MCP", "/mcp/Server", "/mcp/server.",
	"/.well-known/oauth-protected-resource/", "/.well-known/oauth-protected-resourcex",
	"/.well-known/oauth-protected-resource//mcp", "/.well-known/oauth-protected-resource/mcp/",
	"/.well-known/oauth-protected-resource/mcp/%73erver", "/.well-known/oauth-protected-resource/a;b",
	"/.well-known/oauth-protected-resource/../../mcp/bridge", "/.well-known/openid-configuration",
	"/readyz", "/metrics", "/health/", "/health/../readyz", "/favicon.ico", "/v1", "/app", "/oauth", "/V1/x", "/%761/x",
	"/v1/../mcp/bridge", "/v1/%2e%2E/mcp/bridge", "/v1/.%2e%2fmcp/bridge", "/v1/x%2F..%2F..%2Fmetrics",
	"/v1/%252e%252e/mcp/bridge", "/v1/%25252e%25252e/mcp/bridge", "/v1/..;x/mcp/bridge", "/v1/..%5Cmcp/bridge",
	`/app/..\mcp\bridge`, "/app//x", "/app/./x", "/oauth/../v1/traces", "/oauth/..", "/v1/a%00", "/v1/a%0d%0aX:y",
}

func TestRoute(t *testing.T) {
	malformed := []string{"", "*", "mcp", "/v1/%zz", "/v1/a b", "/mcp?a b", "/mcp?\r\n", "host:443", "ftp://host/mcp", "http://host", "http://host?/mcp"}
	for _, group := range []struct {
		targets                []string
		withConsole, noConsole bool
	}{
		{alwaysRouted, true, true},
		{consoleRouted, true, false},
		{neverRouted, false, false},
		{malformed, false, false},
	} {
		for _, target := range group.targets {
			for console, want := range map[bool]bool{true: group.withConsole, false: group.noConsole} {
				if got, ok := route(target, console); ok != want || ok && got != target {
					t.Errorf("route(%q, console %t) = %q, %t; want it unchanged and %t", target, console, got, ok, want)
				}
			}
		}
	}
}

var exactPaths = regexp.MustCompile(`^/(|mcp|mcp/server|mcp/workspace|health|\.well-known/oauth-authorization-server|\.well-known/oauth-protected-resource(/[\w.~-]+)*)$`)

// checkRoute decodes and cleans a routed target, as a careless server might. It returns an error if
// the target then leads somewhere other than where it appeared to.
func checkRoute(sent string, console bool) error {
	target, ok := route(sent, console)
	if !ok {
		return nil
	}
	if !strings.HasSuffix(sent, target) || strings.ContainsAny(target, " \r\n\x00") {
		return fmt.Errorf("%q is forwarded as %q", sent, target)
	}
	parsed, err := url.ParseRequestURI(target)
	if err != nil {
		return fmt.Errorf("%q is routed but unreadable: %w", sent, err)
	}
	raw, _, _ := strings.Cut(target, "?")
	if exactPaths.MatchString(raw) && path.Clean(parsed.Path) == raw && (console || raw != "/") {
		return nil
	}
	prefix := strings.Split(raw, "/")[1]
	if prefix != "oauth" && (!console || prefix != "app" && prefix != "v1") {
		return fmt.Errorf("%q is routed", sent)
	}
	twice, _ := url.PathUnescape(parsed.Path)
	for _, reading := range []string{raw, parsed.Path, twice} {
		lenient := strings.NewReplacer(`\`, "/", "..;", "../").Replace(reading)
		if reading != "" && !strings.HasPrefix(path.Clean(lenient)+"/", "/"+prefix+"/") {
			return fmt.Errorf("%q can be read as %q", sent, path.Clean(lenient))
		}
	}
	return nil
}

func checkProperty(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "5000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

func TestNoSpellingLeadsElsewhere(t *testing.T) {
	starts := rapid.SampledFrom([]string{"/v1/", "/app/", "/oauth/", "/mcp", "/mcp/server", resourceMetadataPath, "/", "http://host/v1/"})
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{
		"..", "/", "%2e%2e", "%2f", ".", "%2E", "%252e%252e", "%252f", `\`, "%5c", ";", "%3b", "?", "#", "%", "%00", " ",
		"/mcp/bridge", "server", "MCP", "x",
	}), 0, 7)
	checkProperty(t, func(t *rapid.T) {
		target := starts.Draw(t, "start") + strings.Join(pieces.Draw(t, "pieces"), "")
		if err := checkRoute(target, rapid.Bool().Draw(t, "console")); err != nil {
			t.Fatal(err)
		}
	})
}

func TestEveryDocumentNameIsRouted(t *testing.T) {
	names := rapid.StringMatching(`\.?[\pL\pN][\pL\pN\pS .;%?#+&=_-]{0,20}`)
	checkProperty(t, func(t *rapid.T) {
		target := "/v1/agents/default/memory/documents/" + url.PathEscape(names.Draw(t, "folder")+"/"+names.Draw(t, "file"))
		if got, ok := route(target, true); !ok || got != target {
			t.Fatalf("route(%q) = %q, %t", target, got, ok)
		}
	})
}

func FuzzRoute(f *testing.F) {
	for _, target := range slices.Concat(alwaysRouted, consoleRouted, neverRouted) {
		f.Add(target, true)
		f.Add("http://host"+target, false)
	}
	f.Fuzz(func(t *testing.T, target string, console bool) {
		if err := checkRoute(target, console); err != nil {
			t.Fatal(err)
		}
	})
}
