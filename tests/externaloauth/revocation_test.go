package externaloauth

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const bob = "bob@example.test"

// connectBob has a new member connect an account of their own to the wiki.
func connectBob(t *testing.T, in *harness.Instance) {
	t.Helper()
	member := in.SignedIn(bob, "member")
	leaving := member.Submit("/servers/wiki/own/connect", nil).OK()
	member.Visit(oauthtest.Approve(t, strings.TrimPrefix(leaving.Header.Get("Refresh"), "0; url=")).RequestURI()).OK()
}

func TestDeletedSignInsAreReportedAndRevoked(t *testing.T) {
	t.Parallel()
	elsewhere := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the new address was sent %s", r.URL) }))
	t.Cleanup(elsewhere.Close)
	const both = 2
	for name, c := range map[string]struct {
		command []string
		signIns int
	}{
		"a new URL":        {[]string{"mcp", "update", "wiki", "--url", elsewhere.URL}, both},
		"a removed server": {[]string{"mcp", "remove", "wiki"}, both},
		"a removed member": {[]string{"members", "remove", bob}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			harness.OnBothDatabases(t, harness.Options{Env: loopbackAllowed}, func(t *testing.T, in *harness.Instance) {
				admin, issuer := in.Operator(), oauthtest.NewIssuer(t, oauthtest.Options{})
				addWiki(t, admin, issuer, "streamable-http")
				in.Client().Get(approved(t, admin)).OK()
				connectBob(t, in)

				admin.Do(http.MethodDelete, "/v1/members/"+bob+"?dry_run=true", nil).OK()
				assert.Equal(t, "revocations after a dry run", issuer.Counts().Revocations, 0)

				output := in.CLI(c.command...).Run(t)
				said := output.Stdout + output.Stderr
				assert.Contains(t, said, "deleted and revoked at the issuer: "+bob+" at wiki")
				assert.Equal(t, "the shared account is named", strings.Contains(said, "the shared account at wiki"), c.signIns == both)
				assert.Equal(t, "access and refresh tokens revoked", issuer.Counts().Revocations, 2*c.signIns)
				wantNoSecret(t, issuer, "the command", said)
			})
		})
	}
}

func TestARevocationThatDidNotHappenIsNotClaimed(t *testing.T) {
	t.Parallel()
	endpoint := func(handle http.HandlerFunc) string {
		server := httptest.NewServer(handle)
		t.Cleanup(server.Close)
		return server.URL
	}
	elsewhere := endpoint(func(http.ResponseWriter, *http.Request) { t.Error("a token followed a redirect") })
	for reason, revocationURL := range map[string]any{
		"offers no revocation": nil,
		"the status 503":       endpoint(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }),
		"redirect": endpoint(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, elsewhere, http.StatusTemporaryRedirect)
		}),
		"did not answer in time": endpoint(func(_ http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm() // until the body is read, the server does not notice that its caller has left
			<-r.Context().Done()
		}),
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			in := harness.Start(t, harness.Options{Env: loopbackAllowed})
			addWiki(t, in.Operator(), oauthtest.NewIssuer(t, oauthtest.Options{Metadata: map[string]any{"revocation_endpoint": revocationURL}}), "streamable-http")
			connectBob(t, in)
			move := harness.Object{"url": elsewhere, "validate_only": true}
			in.Operator().Do(http.MethodPatch, wiki, move).OK().Shows(`"secrets_dropped":true`).Lacks("sign_ins")
			in.Operator().Do(http.MethodDelete, wiki, nil).OK().Shows(bob, `"revoked_at_issuer":false`, reason)
			in.Operator().Get("/v1/audit").OK().Shows("wiki sign_ins_deleted=1")
		})
	}
}
