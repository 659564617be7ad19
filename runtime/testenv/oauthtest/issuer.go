// Package oauthtest is a strict OAuth 2.1 authorization server for tests, and a resource server
// that trusts it. It checks the client, the redirect URI, PKCE and the resource. A code or refresh
// token works once, and reusing one revokes its OAuth grant.
package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Options configure an Issuer. With the zero value, clients register dynamically.
type Options struct {
	// Metadata overrides fields of the server's metadata. A nil value removes the field.
	Metadata map[string]any
	// FetchClient, if set, returns client ID metadata documents and turns on support for them.
	FetchClient func(clientID string) []byte
}

// Client is a client that is registered with an Issuer.
type Client struct {
	ID           string   `json:"client_id"`
	Secret       string   `json:"client_secret,omitempty"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	RedirectURIs []string `json:"redirect_uris"`
}

// Counts holds how many requests of each kind an Issuer has handled.
type Counts struct{ Registrations, Codes, Refreshes, Revocations int }

// Issuer is an authorization server on loopback. It approves every valid authorization request.
type Issuer struct {
	URL string

	options Options

	mu        sync.Mutex
	clients   map[string]Client
	grants    map[string]*grant // keyed by every code and token ever issued
	counts    Counts
	intercept func(http.ResponseWriter) bool
}

// grant is one approved authorization request. Only its latest code and tokens are valid.
type grant struct {
	request               url.Values
	code, access, refresh string
}

// NewIssuer starts an Issuer that lasts as long as the test.
func NewIssuer(tb testing.TB, options Options) *Issuer {
	i := &Issuer{options: options, clients: map[string]Client{}, grants: map[string]*grant{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/oauth-authorization-server", i.serveMetadata)
	mux.HandleFunc("POST /register", i.register)
	mux.HandleFunc("GET /authorize", i.authorize)
	mux.HandleFunc("POST /token", i.token)
	mux.HandleFunc("POST /revoke", i.revoke)
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

func (i *Issuer) lock() (unlock func()) {
	i.mu.Lock()
	return i.mu.Unlock
}

// AddClient registers or replaces a client without a registration request.
func (i *Issuer) AddClient(c Client) {
	defer i.lock()()
	i.clients[c.ID] = c
}

// ForgetClients drops every registration.
func (i *Issuer) ForgetClients() {
	defer i.lock()()
	clear(i.clients)
}

// ExpireAccess invalidates every access token. Refresh tokens stay valid.
func (i *Issuer) ExpireAccess() {
	defer i.lock()()
	for _, g := range i.grants {
		g.access = ""
	}
}

// Withdraw revokes every OAuth grant, as a user does by disconnecting the app.
func (i *Issuer) Withdraw() {
	defer i.lock()()
	for _, g := range i.grants {
		g.invalidate()
	}
}

func (g *grant) invalidate() { g.code, g.access, g.refresh = "", "", "" }

// Counts returns the counts so far.
func (i *Issuer) Counts() Counts {
	defer i.lock()()
	return i.counts
}

// Secrets returns every code and token issued so far, and the registered clients' secrets.
func (i *Issuer) Secrets() (all []string) {
	defer i.lock()()
	for value := range i.grants {
		all = append(all, value)
	}
	for _, c := range i.clients {
		if c.Secret != "" {
			all = append(all, c.Secret)
		}
	}
	return all
}

// Intercept sets a hook that runs before each token request and returns true if it responded. nil
// clears it.
func (i *Issuer) Intercept(intercept func(http.ResponseWriter) (answered bool)) {
	defer i.lock()()
	i.intercept = intercept
}

// Approve opens an authorization URL as a consenting user, and returns the redirect's URL.
func Approve(tb testing.TB, authorizationURL string) *url.URL {
	tb.Helper()
	browser := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := browser.Get(authorizationURL)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	location, err := response.Location()
	if err != nil {
		tb.Fatalf("%s was answered with %s", authorizationURL, response.Status)
	}
	return location
}

func (i *Issuer) serveMetadata(w http.ResponseWriter, _ *http.Request) {
	metadata := map[string]any{
		"issuer":                 i.URL,
		"authorization_endpoint": i.URL + "/authorize",
		"token_endpoint":         i.URL + "/token",
		"registration_endpoint":  i.URL + "/register",
		"revocation_endpoint":    i.URL + "/revoke",

		"response_types_supported":                       []string{"code"},
		"code_challenge_methods_supported":               []string{"S256"},
		"token_endpoint_auth_methods_supported":          []string{"none", "client_secret_basic", "client_secret_post"},
		"authorization_response_iss_parameter_supported": true,
		"client_id_metadata_document_supported":          i.options.FetchClient != nil,
	}
	for name, value := range i.options.Metadata {
		if metadata[name] = value; value == nil {
			delete(metadata, name)
		}
	}
	writeJSON(w, http.StatusOK, metadata)
}

func (i *Issuer) register(w http.ResponseWriter, r *http.Request) {
	var c Client
	if json.NewDecoder(r.Body).Decode(&c) != nil || len(c.RedirectURIs) == 0 {
		writeError(w, "invalid_client_metadata")
		return
	}
	if c.ID = rand.Text(); c.AuthMethod != "none" {
		c.Secret = rand.Text()
	}
	defer i.lock()()
	i.clients[c.ID] = c
	i.counts.Registrations++
	writeJSON(w, http.StatusCreated, c)
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if id := query.Get("client_id"); i.options.FetchClient != nil && strings.HasPrefix(id, "https://") {
		if c := (Client{}); json.Unmarshal(i.options.FetchClient(id), &c) == nil && c.ID == id {
			i.AddClient(c)
		}
	}
	defer i.lock()()
	if !slices.Contains(i.clients[query.Get("client_id")].RedirectURIs, query.Get("redirect_uri")) ||
		query.Get("response_type") != "code" || query.Get("code_challenge_method") != "S256" || query.Get("resource") == "" {
		writeError(w, "invalid_request")
		return
	}
	g := &grant{request: query}
	g.code = i.newToken(g)
	params := url.Values{"code": {g.code}, "state": {query.Get("state")}, "iss": {i.URL}}
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+params.Encode(), http.StatusFound)
}

func (i *Issuer) newToken(g *grant) string {
	value := rand.Text()
	i.grants[value] = g
	return value
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has disconnected
}

func writeError(w http.ResponseWriter, code string) {
	writeJSON(w, http.StatusBadRequest, map[string]string{"error": code})
}
