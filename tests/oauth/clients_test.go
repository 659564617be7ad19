package oauth

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// from returns a client at the nth of many addresses, as a proxy in front of the runtime would report it.
func from(in *harness.Instance, n int) harness.Client {
	return in.Client().At(replica(in, n)).With("X-Forwarded-For", fmt.Sprintf("2001:db8:%x::1", n))
}

func TestWhatCannotBeRegistered(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: settings(nil)})
	for i, uris := range [][]string{
		nil, {""}, {"/relative"}, {"http://example.test/back"}, {"http://localhost.example.test/"}, {"https://example.test/#x"},
		{"https://user@example.test/"}, {"https://*.example.test/"}, {"https:///back"}, {"https:back"}, {"https://exаmple.test/"},
		{`https://example.test\@other.test/`}, {"https://example.test/a b"}, {"JavaScript:alert(1)"}, {"data:text/html,x"}, {"file:///tmp/x"},
		{"https://example.test/" + strings.Repeat("x", 1024)}, slices.Repeat([]string{"https://example.test/"}, 17),
	} {
		wantError(t, from(in, i).Post("/oauth/register", harness.Object{"redirect_uris": uris}), "invalid_redirect_uri")
	}
	for _, body := range []string{
		"", "[]", "redirect_uris=x", `{"redirect_uris": "http://localhost/"}`, `{"client_name": "a\u0000", "redirect_uris": ["http://localhost/"]}`,
		`{"redirect_uris": ["http://localhost/"], "grant_types": ["client_credentials"]}`,
	} {
		wantError(t, in.Client().Post("/oauth/register", body), "invalid_client_metadata")
	}
	in.Client().Post("/oauth/register", harness.Object{"client_name": strings.Repeat("x", 40<<10)}).Want(http.StatusRequestEntityTooLarge)
	assert.Equal(t, "the clients", count(t, in, "oauth_clients"), 0)
}

func TestHowARegisteredClientAuthenticates(t *testing.T) {
	in, person := start(t, nil)
	for asked, given := range map[string]string{
		"none": "none", "private_key_jwt": "none", "client_secret_post": "client_secret_post", "client_secret_basic": "client_secret_basic",
	} {
		app := harness.App{Client: in.Client()}
		registered := in.Client().Post("/oauth/register", harness.Object{
			"client_id": "chosen", "redirect_uris": []string{"http://localhost/"}, "token_endpoint_auth_method": asked,
			"application_type": "native", "logo_uri": nil, "grant_types": []string{"authorization_code", "urn:ietf:params:oauth:grant-type:device_code"},
		}).Want(http.StatusCreated)
		registered.Decode(&app)
		assert.Contains(t, registered.Body, `"token_endpoint_auth_method":"`+given+`"`)
		assert.Equal(t, "taking the id that it chose", app.ID == "chosen", false)
		assert.Equal(t, "having a secret", app.Secret != "", given != "none")

		tokens := app.Connect(person, public)
		if app.Secret != "" {
			wantError(t, app.Refresh(tokens.Refresh, params{"client_secret": ""}), "invalid_client")
			wantError(t, app.Refresh(tokens.Refresh, params{"client_secret": "wrong"}), "invalid_client")
		}
		app.Client = app.Client.With("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(app.ID+":"+app.Secret)))
		wantError(t, app.Refresh(tokens.Refresh, params{"client_id": "another"}), "invalid_request")
		app.Refresh(tokens.Refresh, params{"client_id": "", "client_secret": ""}).Tokens()
	}
}

func TestRegistrationIsBoundedAndPruned(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		used, oldest := in.Client().RegisterApp("Used"), in.Client().RegisterApp("Oldest")
		tokens := used.Connect(person, public)
		in.CLI("oauth-clients", "create", "Kept", "--redirect-uri", "http://localhost/").MustRun(t)

		// One host holds a whole /64.
		sent := 0
		harness.Eventually(t, "one network is slowed down", func() bool {
			var answer *harness.Response
			for range 10 {
				sent++
				answer = from(in, 0).With("X-Forwarded-For", fmt.Sprintf("2001:db8:ffff::%x", sent)).Post("/oauth/register", "{}")
			}
			return answer.Status == http.StatusTooManyRequests && answer.Header.Get("Retry-After") != ""
		})

		var newest harness.App
		for i := range 1005 {
			newest = from(in, i).RegisterApp("Flood")
		}
		assert.Equal(t, "the clients", count(t, in, "oauth_clients"), 1000+2)
		wantError(t, oldest.Refresh("any", nil), "invalid_client")
		person.Visit(newest.Begin(nil).Path).OK()

		awaitPruning := func(passed time.Duration, clients int) {
			elapse(t, in, passed)
			in.Restart(nil)
			harness.Eventually(t, "unused clients are pruned", func() bool { return count(t, in, "oauth_clients") == clients })
		}
		awaitPruning(25*time.Hour, 2)
		used.Refresh(tokens.Refresh, nil).Tokens()

		key := in.Operator().ReadKey()
		in.Operator().Revoke(key)
		awaitPruning(38*24*time.Hour, 1)
		assert.Equal(t, "what is left of the grant", count(t, in, "oauth_grants")+count(t, in, "oauth_refresh_tokens"), 0)
		assert.Contains(t, in.Operator().Get("/v1/api-keys").OK().Body, key.ID)
	})
}

func TestAPreRegisteredClient(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := harness.App{Client: in.Client()}
		created := in.CLI("oauth-clients", "create", "Helpdesk", "--redirect-uri", "https://help.example.test/a,b", "--confidential", "--json").MustRun(t)
		if err := json.Unmarshal([]byte(created), &app); err != nil {
			t.Fatal(err)
		}
		assert.Contains(t, in.CLI("oauth-clients", "list").MustRun(t), app.ID, "https://help.example.test/a,b")
		person.Page("/apps").Shows(app.ID).Lacks(app.Secret)
		person.Visit(app.Begin(nil).Path).Shows("admin registered").Lacks("not verified")
		tokens := app.Connect(person, public)
		wantError(t, app.Refresh(tokens.Refresh, params{"client_secret": ""}), "invalid_client")

		// The client belongs to one workspace, and only an admin may manage it.
		in.Operator().CreateTenant("acme")
		outsider := in.SignedInTo("acme", "out@example.test", "admin")
		outsider.Visit(app.Begin(nil).Path).Want(http.StatusForbidden)
		app.Begin(nil).Answer(outsider, "allow").Want(http.StatusForbidden)
		faulty := app.Begin(params{"code_challenge": ""}).Path
		assert.Equal(t, "where a member is sent", person.Get(faulty).Redirected().Host, "help.example.test")
		outsider.Get(faulty).Want(http.StatusBadRequest)
		in.Visitor().Get(faulty).Want(http.StatusBadRequest)
		outsider.Submit("/apps/clients/"+app.ID+"/delete", nil).Want(http.StatusNotFound).Lacks("Helpdesk")
		person.Submit("/apps/clients/"+app.ID+"/delete", nil).Want(http.StatusForbidden)
		form := url.Values{"name": {"Wiki"}, "redirect_uris": {"https://a.example.test/ \r\nhttps://b.example.test/\r\n"}, "confidential": {"on"}}
		person.Submit("/apps/clients", form).Want(http.StatusForbidden)
		outsider.Submit("/apps/clients", form).OK().Shows("Wiki is registered", "goclaw_cs_", "https://a.example.test/ https://b.example.test/")
		wantEverywhere(t, in, tokens.Access, http.StatusOK)

		in.CLI("oauth-clients", "delete", app.ID).MustRun(t)
		wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
		wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_client")
	})
}
