package oauth

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// publisher serves client ID metadata documents over HTTPS.
type publisher struct {
	*httptest.Server

	requests atomic.Int64
}

// startPublisher serves documents, keyed by path. In a document, SELF stands for its own URL.
func startPublisher(t *testing.T, documents map[string]string) *publisher {
	t.Helper()
	p := new(publisher)
	p.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.requests.Add(1)
		switch document, found := documents[r.URL.Path]; {
		case r.URL.Path == "/open-redirect":
			http.Redirect(w, r, "/impostor", http.StatusFound)
		case found:
			_, _ = io.WriteString(w, strings.NewReplacer("SELF", "https://"+r.Host+r.URL.Path, "HOST", r.Host).Replace(document))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(p.Close)
	return p
}

func (p *publisher) app(in *harness.Instance, path string) harness.App {
	return harness.App{Client: in.Client(), ID: p.URL + path, RedirectURIs: []string{"http://localhost:4711/callback"}}
}

func TestClientIDMetadataDocuments(t *testing.T) {
	document := func(id, more string) string {
		return fmt.Sprintf(`{"client_id": %q, "client_name": "Published", "redirect_uris": ["http://localhost/callback", "javascript:x"]%s}`, id, more)
	}
	documents := map[string]string{
		"/plain.json":   document("SELF", `, "token_endpoint_auth_method": "none", "logo_uri": "https://HOST/logo.png"`),
		"/notepad.json": "\ufeff" + strings.ReplaceAll(document("SELF", ""), ", ", ",\r\n"),
		"/either.json":  document("SELF", `, "token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["private_key_jwt", "none"]`),
		"/jwt-only":     document("SELF", `, "token_endpoint_auth_method": "private_key_jwt"`),
		"/borrowed":     document("https://HOST/plain.json", ""),
		"/impostor":     document("https://HOST/open-redirect", ""),
		"/huge":         document("SELF", strings.Repeat(" ", 40<<10)),
		"/html":         "<html>",
		"/nameless":     strings.Replace(document("SELF", ""), "client_name", "name", 1),
	}
	site, unlisted := startPublisher(t, documents), startPublisher(t, documents)
	roots := filepath.Join(t.TempDir(), "roots.pem")
	if err := os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: site.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	host := site.Listener.Addr().String()
	in, person := start(t, harness.Env{"SSL_CERT_FILE": roots, "GOCLAW_MCP_ALLOWED_HOSTS": host})

	in.Visitor().Visit(site.app(in, "/plain.json").Begin(nil).Path).Shows("Sign in")
	assert.Equal(t, "the fetches that a stranger caused", site.requests.Load(), 0)

	for _, path := range []string{"/plain.json", "/notepad.json", "/either.json"} {
		app := site.app(in, path)
		person.Visit(app.Begin(nil).Path).OK().Shows("Connect Published", "published by "+host, "a program on this device").Lacks("logo.png")
		tokens := app.Connect(person, public)
		wantError(t, site.app(in, "/borrowed").Refresh(tokens.Refresh, nil), "invalid_grant")
		wantEverywhere(t, in, app.Refresh(tokens.Refresh, nil).Tokens().Access, http.StatusOK)
	}
	assert.Equal(t, "the stored clients", count(t, in, "oauth_clients"), 0)

	for path, why := range map[string]string{
		"/jwt-only": "method none", "/borrowed": "another client_id", "/open-redirect": "it redirects", "/huge": "larger than",
		"/nameless": "needs client_name", "/html": "cannot be read", "/absent": "answers 404", "": "needs a path", "/": "needs a path", "/x/../plain.json": "dot segment", "/plain.json#x": "fragment",
	} {
		person.Visit(site.app(in, path).Begin(nil).Path).Want(http.StatusBadRequest).Shows(why)
	}
	person.Get(site.app(in, "/plain.json").Begin(params{"code_challenge": ""}).Path).Want(http.StatusBadRequest).Shows("PKCE", "Go back to localhost")
	for _, uri := range []string{"https://elsewhere.example.test/", "javascript:x"} {
		person.Visit(site.app(in, "/plain.json").Begin(params{"redirect_uri": uri}).Path).Want(http.StatusBadRequest).Shows("redirect URI")
	}

	person.Visit(unlisted.app(in, "/plain.json").Begin(nil).Path).Want(http.StatusBadRequest).Shows("GOCLAW_MCP_ALLOWED_HOSTS")
	assert.Equal(t, "the fetches that the egress rules let through", unlisted.requests.Load(), 0)
}
