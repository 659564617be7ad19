package externaloauth

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestRoutes(t *testing.T) {
	t.Parallel()
	const publicURL = "https://mcp.example.test"
	in := harness.Start(t, harness.Options{Env: loopbackAllowed.With(harness.Env{"GOCLAW_PUBLIC_URL": publicURL})})
	// run gives a test its own workspace, with the server "wiki" behind an issuer that accepts
	// client ID metadata documents.
	run := func(name string, test func(t *testing.T, admin, browser harness.Client, issuer *oauthtest.Issuer)) {
		t.Run(name, func(t *testing.T) {
			admin, browser := in.Operator().For(t).In(in.Operator().For(t).CreateTenant(name).ID), in.Client().For(t)
			issuer := oauthtest.NewIssuer(t, oauthtest.Options{FetchClient: func(clientID string) []byte {
				return []byte(browser.Get(strings.TrimPrefix(clientID, publicURL)).Body)
			}})
			addWiki(t, admin, issuer, "streamable-http")
			test(t, admin, browser, issuer)
			wantNoSecret(t, issuer, "the log", in.Logs())
		})
	}

	run("the-callback-and-the-document-pass-the-gateway", func(t *testing.T, admin, browser harness.Client, issuer *oauthtest.Issuer) {
		// A browser may name the issuer's consent page as its origin, or no origin at all.
		page := browser.With("Origin", "null").Get(approved(t, admin)).OK()
		assert.Contains(t, page.Body, "Connected to wiki")
		assert.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
		assert.Contains(t, page.Header.Get("Referrer-Policy")+page.Header.Get("Cache-Control"), "no-referrer", "no-store")
		wantGreeting(t, admin)
		assert.Contains(t, admin.Get(wiki+"/oauth/status").OK().Body, `"registration_mode":"cimd"`, publicURL)
		for _, path := range []string{wiki, wiki + "/oauth/status", wiki + "/oauth/config", "/v1/audit", "/v1/traces"} {
			wantNoSecret(t, issuer, path, admin.Get(path).OK().Body)
		}
	})

	run("an-issuers-words-stay-text", func(t *testing.T, admin, browser harness.Client, _ *oauthtest.Issuer) {
		page := browser.Get(approved(t, admin) + "&error=access_denied&error_description=%3Cb%3Eno%00%FF").Want(http.StatusConflict)
		assert.Contains(t, page.Body, "Not connected to wiki", "access_denied: &lt;b&gt;no")
		assert.Contains(t, browser.Get(callback).Want(http.StatusBadRequest).Body, "start again")
	})

	run("who-may-do-what", func(_ *testing.T, admin, browser harness.Client, _ *oauthtest.Issuer) {
		member := browser.As(admin.CreateKey("bob@example.test", "operator.write").Secret)
		mcpOnly := browser.As(admin.ReadKey().Secret)
		stranger := browser.As(admin.In("default").CreateKey("eve@example.test", "operator.admin").Secret)
		var server struct{ ID string }
		admin.Get(wiki).OK().Decode(&server)
		for route, forMember := range map[string]int{"GET config": 200, "GET status": 200, "PUT config": 403, "POST start": 403, "DELETE token": 403} {
			method, last, _ := strings.Cut(route, " ")
			path, body := "/v1/mcp/servers/"+server.ID+"/oauth/"+last, map[string]any{http.MethodPut: "{}"}[method]
			browser.Do(method, path, body).Want(http.StatusUnauthorized)
			mcpOnly.Do(method, path, body).Want(http.StatusForbidden)
			stranger.Do(method, path, body).Want(http.StatusNotFound)
			member.Do(method, path, body).Want(forMember)
			admin.Do(method, path, body).OK()
		}
	})

	run("nothing-follows-a-changed-url", func(t *testing.T, admin, browser harness.Client, issuer *oauthtest.Issuer) {
		browser.Get(approved(t, admin)).OK()
		wantGreeting(t, admin)
		admin.Do(http.MethodPut, wiki+"/oauth/config", harness.Object{"client_id": "ours", "client_secret": "hush"}).OK()
		issuer.AddClient(oauthtest.Client{ID: "ours", RedirectURIs: []string{publicURL + callback}})
		underWay := approved(t, admin)

		elsewhere := issuer.Protect(t, greeter("streamable-http"))
		admin.Do(http.MethodPatch, wiki, harness.Object{"url": elsewhere.URL}).OK()
		browser.Get(underWay).Want(http.StatusBadRequest)
		wantSignInAsked(t, admin, "oauth_required")
		assert.Contains(t, admin.Get(wiki+"/oauth/config").OK().Body, `"has_client_secret":false`)
		if seen := elsewhere.Seen(); len(seen) > 0 {
			t.Errorf("the new URL was sent %v", seen)
		}
	})
}

func TestOnlyTheListedPortsOfLoopbackAreReached(t *testing.T) {
	t.Parallel()
	issuer := oauthtest.NewIssuer(t, oauthtest.Options{})
	listed, unlisted := issuer.Protect(t, greeter("sse")), issuer.Protect(t, greeter("sse"))
	address := strings.TrimSuffix(strings.TrimPrefix(listed.URL, "http://"), "/mcp")
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": address}})
	admin := in.Operator()
	wantRefusal := func(answer *harness.Response) {
		t.Helper()
		assert.Contains(t, answer.Want(http.StatusBadRequest).Body, "address_not_allowed", "GOCLAW_MCP_ALLOWED_HOSTS")
	}
	wantRefusal(admin.Post("/v1/mcp/servers", harness.Object{"name": "wiki", "url": unlisted.URL}))
	wantRefusal(admin.Post("/v1/mcp/servers/test", harness.Object{"url": unlisted.URL}))
	admin.Post("/v1/mcp/servers", harness.Object{"name": "wiki", "url": listed.URL}).OK()
	wantRefusal(admin.Do(http.MethodPatch, wiki, harness.Object{"url": unlisted.URL}))
	wantRefusal(admin.Post(wiki+"/oauth/start", nil)) // the issuer is on a third port

	in.Restart(harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": ""})
	wantRefusal(greet(admin))
}
