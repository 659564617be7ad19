package oauthclient

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
)

// A site maps paths to the documents of a server at /team/mcp and of its issuer. In a document, $
// stands for the site's origin.
type site map[string]string

const (
	// Two keys of a site are not paths. challengeKey holds its WWW-Authenticate header, and
	// fallbackKey its response to any unlisted path.
	challengeKey, fallbackKey = "challenge", "*"

	atResource = "/.well-known/oauth-protected-resource"
	atIssuer   = "/.well-known/oauth-authorization-server"
	atOpenID   = "/.well-known/openid-configuration"
)

func resourceDocument(resource, issuer string) string {
	return `{"resource": "` + resource + `", "authorization_servers": ["` + issuer + `"], "scopes_supported": ["listed"]}`
}

func issuerDocument(issuer string) string {
	return `{"issuer": "` + issuer + `", "authorization_endpoint": "$/authorize?tenant=1", "token_endpoint": "$/token",
		"code_challenge_methods_supported": ["S256"], "jwks_uri": null, "vendor": {"x": 1}}`
}

// at serves a site, and points the server at it with a client that needs no registration.
func (r replica) at(s site) (_ replica, origin string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		expand := strings.NewReplacer("$", "http://"+request.Host).Replace
		document, found := s[request.URL.Path]
		if !found {
			document = s[fallbackKey]
		}
		switch {
		case request.URL.Path == "/team/mcp":
			w.Header().Set("WWW-Authenticate", expand(s[challengeKey]))
			w.WriteHeader(http.StatusUnauthorized)
		case document == "":
			http.NotFound(w, request)
		case strings.HasPrefix(document, "https://"):
			http.Redirect(w, request, document, http.StatusFound)
		default:
			_, _ = io.WriteString(w, expand(document))
		}
	}))
	r.t.Cleanup(server.Close)
	r.server.URL = server.URL + "/team/mcp?key=hush"
	r.configure(Config{ClientID: "ours"})
	return r, server.URL
}

func TestDiscovery(t *testing.T) {
	type test struct {
		site            site
		resource, scope string
	}
	own, root := resourceDocument("$/team/mcp", "$"), issuerDocument("$")
	nested, realm := resourceDocument("$/team/mcp", "$/realm"), issuerDocument("$/realm")
	eachCase(t, map[string]test{
		"named in the challenge": {site{
			challengeKey: `Basic realm="x", Bearer scope="asked too", resource_metadata="$/about"`,
			"/about":     own, atResource: resourceDocument("$", "$/wrong"), atIssuer: root,
		}, "/team/mcp", "asked too"},
		"the path before the root":      {site{atResource + "/team/mcp": own, atResource: resourceDocument("$", "$/wrong"), atIssuer: root}, "/team/mcp", "listed"},
		"at the root":                   {site{atResource: resourceDocument("$/", "$"), atIssuer: root}, "/", "listed"},
		"OpenID Connect":                {site{atResource: own, atOpenID: root}, "/team/mcp", "listed"},
		"an issuer with a path":         {site{atResource: nested, atIssuer + "/realm": realm}, "/team/mcp", "listed"},
		"OpenID before its path":        {site{atResource: nested, atOpenID + "/realm": realm}, "/team/mcp", "listed"},
		"OpenID after its path":         {site{atResource: nested, "/realm" + atOpenID: realm}, "/team/mcp", "listed"},
		"a final slash on one side":     {site{atResource: resourceDocument("$/team/mcp", "$/"), atIssuer: root}, "/team/mcp", "listed"},
		"a home page on every path":     {site{fallbackKey: "<!doctype html>", atResource: own, atOpenID: root}, "/team/mcp", "listed"},
		"its own issuer, as 2025-03-26": {site{atIssuer: root}, "/team/mcp", ""},
	}, func(t *testing.T, database *db.DB, c test) {
		r, origin := newWorkspace(t, database, oauthtest.Options{}).at(c.site)
		started, err := r.Start(t.Context(), r.admin, r.server)
		assert.NoError(t, err)
		link, err := url.Parse(started.AuthorizationURL)
		assert.NoError(t, err)
		assert.Equal(t, "the endpoint's own query", link.Query().Get("tenant"), "1")
		assert.Equal(t, "resource", link.Query().Get("resource"), origin+c.resource)
		assert.Equal(t, "scope", link.Query().Get("scope"), c.scope)
	})
}

func TestDiscoveryRefusals(t *testing.T) {
	type test struct {
		site        site
		code, words string
	}
	const failed = "oauth_failed"
	own, root := resourceDocument("$/team/mcp", "$"), issuerDocument("$")
	issuerWith := func(old, changed string) site {
		return site{atResource: own, atIssuer: strings.Replace(root, old, changed, 1)}
	}
	eachCase(t, map[string]test{
		"no OAuth":               {site{}, failed, "does not seem to offer OAuth"},
		"another's resource":     {site{atResource: resourceDocument("https://bank.test/team/mcp", "$"), atIssuer: root}, failed, "not its URL"},
		"a neighbour's":          {site{atResource: resourceDocument("$/te", "$"), atIssuer: root}, failed, "not its URL"},
		"another's issuer":       {site{atResource: own, atIssuer: issuerDocument("https://bank.test")}, failed, "calls itself"},
		"no PKCE":                {issuerWith("S256", "plain"), failed, "PKCE"},
		"a link that is none":    {issuerWith("$/authorize", "javascript:void(0)"), failed, "not an https://"},
		"tokens in the clear":    {issuerWith("$/token", "http://id.test/token"), failed, "not an https://"},
		"an issuer in the clear": {site{atResource: resourceDocument("$/team/mcp", "http://id.test")}, failed, "https://"},
		"a flood":                {site{atResource: strings.Repeat(" ", maxDocumentBytes+1)}, failed, "more than"},

		"private metadata":         {site{challengeKey: `Bearer resource_metadata="https://169.254.169.254/"`}, egress.CodeRefused, "private"},
		"a private redirect":       {site{atResource: "https://private.test/"}, egress.CodeRefused, "private"},
		"a private issuer":         {site{atResource: resourceDocument("$/team/mcp", "https://private.test")}, egress.CodeRefused, "private"},
		"a private token endpoint": {issuerWith("$/token", "https://private.test/token"), egress.CodeRefused, "private"},
	}, func(t *testing.T, database *db.DB, c test) {
		r, _ := newWorkspace(t, database, oauthtest.Options{}).at(c.site)
		err := r.tryStart()
		faulttest.WantCode(t, err, c.code, c.words)
		assert.Equal(t, "the URL's key is shown", err != nil && strings.Contains(err.Error(), "hush"), false)
		assert.Equal(t, "pending", r.status().Pending, false)
	})
}

func TestNoSignInOverPlainHTTP(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		exposed := r
		exposed.server.URL = "http://wiki.test/mcp"
		faulttest.WantCode(t, exposed.tryStart(), "oauth_failed", "https://")
		r.options.PublicURL = "http://dewee.test"
		faulttest.WantCode(t, r.tryStart(), "oauth_failed", "GOCLAW_PUBLIC_URL")
	})
}
