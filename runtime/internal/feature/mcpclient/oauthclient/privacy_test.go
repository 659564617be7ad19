package oauthclient

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
)

func TestNoSecretIsStoredInTheClear(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.registerByHandAs(authBasic, "the client's secret")
		r.configure(Config{ClientID: "ours", ClientSecret: "the client's secret"})
		r.signIn()
		_, pending := r.authorize()
		var stored []string
		assert.NoError(t, r.db.SelectContext(t.Context(), &stored, `
			SELECT sealed FROM mcp_oauth_settings UNION ALL SELECT sealed || serial FROM mcp_oauth_tokens
			UNION ALL SELECT sealed || state_hash || failure FROM mcp_oauth_flows`))
		assert.Equal(t, "rows", len(stored), 3)
		for _, row := range stored {
			assert.Equal(t, "sealed", strings.HasPrefix(row, secret.Prefix), true)
			for _, value := range append(r.issuer.Secrets(), pending.Get("state")) {
				assert.Equal(t, "in the clear", strings.Contains(row, value), false)
			}
		}

		r.exec(`UPDATE mcp_oauth_tokens SET owner = 'bob'`)
		if err := r.connectAs("bob").call(); !errors.Is(err, secret.ErrUnreadable) {
			t.Errorf("a token moved to another row: %v", err)
		}
	})
}

func TestNothingFollowsAChangedURL(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.registerByHandAs(authBasic, "hush")
		r.configure(Config{ClientID: "ours", ClientSecret: "hush"})
		r.signIn()
		elsewhere := r.issuer.Protect(t, http.HandlerFunc(echo))

		// This must hold even if DeleteServerState was not called, as when an edit races with a sign-in.
		for _, changed := range []string{elsewhere.URL, r.resource.URL + "/other"} {
			moved := r
			moved.server.URL = changed
			faulttest.WantCode(t, moved.connect().call(), CodeRequired, "asks for a sign-in")
			assert.Equal(t, "status", moved.status().Status, NotConnected)
			assert.Equal(t, "the client's secret is kept", moved.configure(Config{ClientID: "ours"}).HasClientSecret, false)
		}
		// An SSE server chooses the URL that messages are posted to, and could name another origin.
		astray := r.connect()
		astray.url = elsewhere.URL
		assert.Equal(t, "a call to another origin fails", astray.call() != nil, true)
		assert.Equal(t, "tokens seen", len(elsewhere.Seen())+len(r.resource.Seen()), 0)

		r.deleteServerState()
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "asks for a sign-in")
	})
}

func TestAnAPIKeyIsLeftAloneUntilThereIsAToken(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		for _, status := range []int{http.StatusUnauthorized, http.StatusOK} {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, r.server.URL, nil)
			request.Header.Set("Authorization", "Bearer key")
			response, err := r.connect().client.Do(request)
			assert.NoError(t, err)
			response.Body.Close()
			assert.Equal(t, "status", response.StatusCode, status)
			r.signIn()
		}
		assert.Equal(t, "the first that was sent", r.resource.Seen()[0], "key")
	})
}

func TestRevoke(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		assert.Equal(t, "with no token", r.revoke(), RevokeResult{})
		r.signIn()
		r.issuer.ForgetClients() // so that the issuer refuses the revocation
		before := r.version()
		assert.Equal(t, "without the issuer", r.revoke(), RevokeResult{Deleted: true, Reason: "the issuer answered with the status 400"})
		assert.Equal(t, "replicas are told", r.version() > before, true)
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "asks for a sign-in")
	})
}

func TestOnlyTheWorkspacesAdminsChangeAnything(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		r.signIn()
		member := tenanttest.Member(t, r.db, access.Operator(r.admin.TenantID), "bob", access.Member)
		stranger, theirView := tenanttest.New(t, r.db, "other"), r.server
		theirView.TenantID = stranger.TenantID
		for code, try := range map[string]struct {
			p      access.Principal
			server Server
		}{
			"forbidden":     {member, r.server},
			"not_found":     {stranger, theirView},
			"invalid_input": {r.admin, Server{TenantID: r.server.TenantID, ID: r.server.ID, Name: "stdio"}},
		} {
			_, err := r.Configure(t.Context(), try.p, try.server, Config{}, db.Precondition{})
			faulttest.WantCode(t, err, code, "")
			_, err = r.Start(t.Context(), try.p, try.server)
			faulttest.WantCode(t, err, code, "")
			_, err = r.Revoke(t.Context(), try.p, try.server)
			faulttest.WantCode(t, err, code, "")
		}
		assert.NoError(t, r.connect().call())
	})
}

func TestAUsersOwnTokenIsTheirsAlone(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		bob := tenanttest.Member(t, r.db, access.Operator(r.admin.TenantID), "bob", access.Member)
		started, err := r.StartOwn(t.Context(), bob, r.server, "bob's browser")
		assert.NoError(t, err)
		_, err = r.Finish(t.Context(), oauthtest.Approve(t, started.AuthorizationURL).Query(), "bob's browser")
		assert.NoError(t, err)
		assert.NoError(t, r.connectAs("bob").call())
		faulttest.WantCode(t, r.connect().call(), CodeRequired, "asks for a sign-in")

		ownerFor := func(userID string) string {
			holders, err := ReadTokenOwners(t.Context(), r.db, r.server.TenantID)
			assert.NoError(t, err)
			if owner, ok := holders.Owner(r.server.ID, userID); ok {
				return owner
			}
			return "nobody"
		}
		assert.Equal(t, "for ann", ownerFor("ann"), "nobody")
		r.signIn()
		assert.Equal(t, "for ann", ownerFor("ann"), SharedOwner)
		assert.Equal(t, "for bob", ownerFor("bob"), "bob")
		assert.Equal(t, "ended with bob", r.removeMember("bob"), 1)
		assert.Equal(t, "ended with ann", r.removeMember("ann"), 0)
		assert.Equal(t, "for a new bob", ownerFor("bob"), SharedOwner)
	})
}

func TestExportAndImport(t *testing.T) {
	each(t, func(t *testing.T, r replica) {
		export := func() *Config {
			config, err := r.Export(t.Context(), r.db, r.server)
			assert.NoError(t, err)
			return config
		}
		assert.Equal(t, "unconfigured", export(), nil)
		r.registerByHandAs(authBasic, "hush")
		r.configure(Config{ClientID: "ours", ClientSecret: "hush"})
		exported := export()
		r.deleteServerState()
		assert.NoError(t, r.db.Write(t.Context(), func(tx *db.Tx) error { return r.Import(t.Context(), tx, r.server, *exported) }))
		assert.Equal(t, "mode", r.signIn().RegistrationMode, ModePreRegistered)
	})
}

func TestNothingIsSealedUnderAKeyThatHasBeenReplaced(t *testing.T) {
	r := newWorkspace(t, dbtest.SQLite(t), oauthtest.Options{})
	r.signIn()
	connection := r.connect()
	assert.NoError(t, connection.call())
	_, answer := r.authorize()
	r.exec(`INSERT INTO instance (name, value) VALUES ($1, 'that of another key')`, secret.KeyCheckRow)

	const code = "encryption_key_changed"
	_, err := r.Configure(t.Context(), r.admin, r.server, Config{ClientID: "ours"}, db.Precondition{})
	faulttest.WantCode(t, err, code, "restart")
	faulttest.WantCode(t, r.tryStart(), code, "restart")
	r.issuer.ExpireAccess()
	faulttest.WantCode(t, connection.call(), code, "restart")
	assert.Equal(t, "refreshes", r.issuer.Counts().Refreshes, 0)
	faulttest.WantCode(t, r.finish(answer), code, "restart")
}
