package oauthtest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// metadataPath is not under /.well-known, so a client finds it only through WWW-Authenticate.
const metadataPath = "/about"

// Resource is a resource server. It serves a handler to requests that have a token for its URL.
type Resource struct {
	URL string

	origin string
	next   http.Handler

	mu     sync.Mutex
	issuer *Issuer
	scope  string
	seen   []string
}

// Protect starts a Resource that needs the scope "read", and lasts as long as the test.
func (i *Issuer) Protect(tb testing.TB, next http.Handler) *Resource {
	r := &Resource{next: next, issuer: i, scope: "read"}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	tb.Cleanup(func() {
		server.Listener.Close()
		server.CloseClientConnections() // an open stream would hold up Close
		server.Close()
	})
	r.origin, r.URL = server.URL, server.URL+"/mcp"
	return r
}

// Require changes the scope that a token must have.
func (r *Resource) Require(scope string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.scope = scope
}

// Trust makes the resource accept another issuer's tokens instead.
func (r *Resource) Trust(issuer *Issuer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.issuer = issuer
}

// Seen returns the bearer tokens received so far.
func (r *Resource) Seen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.seen)
}

func (r *Resource) serve(w http.ResponseWriter, req *http.Request) {
	token, sent := strings.CutPrefix(req.Header.Get("Authorization"), "Bearer ")
	r.mu.Lock()
	issuer, scope := r.issuer, r.scope
	if sent {
		r.seen = append(r.seen, token)
	}
	r.mu.Unlock()

	challenge := func(status int, code string) {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf("Bearer error=%q, scope=%q, resource_metadata=%q", code, scope, r.origin+metadataPath))
		w.WriteHeader(status)
	}
	switch granted := issuer.introspect(token); {
	case req.URL.Path == metadataPath:
		writeJSON(w, http.StatusOK, map[string]any{"resource": r.URL, "authorization_servers": []string{issuer.URL}, "scopes_supported": []string{"read", "write", "admin"}})
	case granted.Get("resource") != r.URL:
		challenge(http.StatusUnauthorized, "invalid_token")
	case !slices.Contains(strings.Fields(granted.Get("scope")), scope):
		challenge(http.StatusForbidden, "insufficient_scope")
	default:
		r.next.ServeHTTP(w, req)
	}
}
