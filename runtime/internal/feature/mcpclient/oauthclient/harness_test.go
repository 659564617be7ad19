package oauthclient

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
)

const (
	publicURL   = "https://dewee.test"
	redirectURI = publicURL + CallbackPath
)

// A replica is one Service, in a workspace with one server that has its own issuer.
type replica struct {
	*Service

	t        *testing.T
	admin    access.Principal
	server   Server
	issuer   *oauthtest.Issuer
	resource *oauthtest.Resource
}

func each(t *testing.T, test func(t *testing.T, r replica)) {
	t.Helper()
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database *db.DB) { test(t, newWorkspace(t, database, oauthtest.Options{})) })
}

// eachCase gives every case a workspace of its own, on both databases.
func eachCase[Case any](t *testing.T, cases map[string]Case, test func(t *testing.T, database *db.DB, c Case)) {
	t.Helper()
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) { test(t, database, c) })
		}
	})
}

func newWorkspace(t *testing.T, database *db.DB, options oauthtest.Options) replica {
	operator := tenanttest.New(t, database, "w"+db.NewID()[24:])
	r := replica{Service: &Service{db: database}, t: t, issuer: oauthtest.NewIssuer(t, options)}
	r.admin = tenanttest.Member(t, database, operator, "ann", access.Admin)
	r.resource = r.issuer.Protect(t, http.HandlerFunc(echo))
	r.server = Server{TenantID: operator.TenantID, ID: db.NewID(), Name: "wiki", URL: r.resource.URL}
	r.exec(`INSERT INTO mcp_servers (id, tenant_id, name, transport) VALUES ($1, $2, 'wiki', 'sse')`, r.server.ID, r.server.TenantID)
	return r.newReplica()
}

func echo(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }

// newReplica returns another replica on the same database.
func (r replica) newReplica() replica {
	guard := egress.New(egress.Options{AllowedHosts: []string{"127.0.0.1"}, Resolver: privateNames{}, Dial: r.dial})
	r.t.Cleanup(guard.CloseIdleConnections)
	r.Service = New(r.db, Options{
		Box: secret.NewBox("key"), Guard: guard, PublicURL: publicURL, Logger: slog.New(slog.DiscardHandler),
		OnTokenChange: func(ctx context.Context, tx *db.Tx, _, serverID string) error {
			_, err := tx.ExecContext(ctx, `UPDATE mcp_servers SET version = version + 1 WHERE id = $1`, serverID)
			return err
		},
	})
	return r
}

// privateNames resolves every name to a private address.
type privateNames struct{}

func (privateNames) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr("10.0.0.7")}, nil
}

// dial connects only to the test's own servers, even if the guard allows another address.
func (r replica) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(address, "127.0.0.1:") {
		r.t.Errorf("the guard let %s through", address)
		return nil, errors.ErrUnsupported
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (r replica) exec(statement string, args ...any) {
	r.t.Helper()
	assert.NoError(r.t, r.db.Write(r.t.Context(), func(tx *db.Tx) error {
		_, err := tx.ExecContext(r.t.Context(), statement, args...)
		return err
	}))
}

func (r replica) version() (version int64) {
	r.t.Helper()
	assert.NoError(r.t, r.db.GetContext(r.t.Context(), &version, `SELECT version FROM mcp_servers WHERE id = $1`, r.server.ID))
	return version
}

func (r replica) configure(config Config) ConfigResult {
	r.t.Helper()
	configured, err := r.Configure(r.t.Context(), r.admin, r.server, config, db.Precondition{})
	assert.NoError(r.t, err)
	return configured
}

func (r replica) tryStart() error {
	_, err := r.Start(r.t.Context(), r.admin, r.server)
	return err
}

// authorize starts a sign-in, approves it at the issuer, and returns the authorization response.
func (r replica) authorize() (StartResult, url.Values) {
	r.t.Helper()
	started, err := r.Start(r.t.Context(), r.admin, r.server)
	assert.NoError(r.t, err)
	return started, oauthtest.Approve(r.t, started.AuthorizationURL).Query()
}

func (r replica) finish(answer url.Values) error {
	_, err := r.Finish(r.t.Context(), answer, "")
	return err
}

func (r replica) signIn() StartResult {
	r.t.Helper()
	started, answer := r.authorize()
	assert.NoError(r.t, r.finish(answer))
	return started
}

func (r replica) status() Status {
	r.t.Helper()
	status, err := r.Status(r.t.Context(), r.admin, r.server)
	assert.NoError(r.t, err)
	return status
}

func (r replica) revoke() RevokeResult {
	r.t.Helper()
	revoked, err := r.Revoke(r.t.Context(), r.admin, r.server)
	assert.NoError(r.t, err)
	return revoked
}

func (r replica) deleteServerState() {
	r.t.Helper()
	assert.NoError(r.t, r.db.Write(r.t.Context(), func(tx *db.Tx) error {
		_, err := r.DeleteServerState(r.t.Context(), tx, r.server)
		return err
	}))
}

// removeMember deletes a member's tokens, and returns how many there were.
func (r replica) removeMember(userID string) (ended int64) {
	r.t.Helper()
	assert.NoError(r.t, r.db.Write(r.t.Context(), func(tx *db.Tx) (err error) {
		ended, err = r.Holding().End(r.t.Context(), tx, r.server.TenantID, userID)
		return err
	}))
	return ended
}

// editToken changes the stored token, so that a test need not wait for it to age.
func (r replica) editToken(change func(*token)) {
	r.t.Helper()
	stored, err := r.readToken(r.t.Context(), r.db, r.server, SharedOwner)
	assert.NoError(r.t, err)
	change(stored)
	_, err = r.replaceToken(r.t.Context(), r.server, SharedOwner, stored, stored)
	assert.NoError(r.t, err)
}

func nearExpiry(t *token) { t.RefreshAt = 1 }

func pastExpiry(t *token) { t.RefreshAt, t.ExpiresAt = 1, 1 }

// A connection is a Transport that is reused between calls, as in the connection pool.
type connection struct {
	client *http.Client
	url    string
}

func (r replica) connect() connection { return r.connectAs(SharedOwner) }

func (r replica) connectAs(owner string) connection {
	return connection{&http.Client{Transport: r.Transport(r.server, owner, r.options.Guard.Transport())}, r.server.URL}
}

// call fails unless the server has received the whole request.
func (c connection) call() error {
	response, err := c.client.Post(c.url, "text/plain", strings.NewReader("hello"))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); string(body) != "hello" {
		return errors.New(response.Status)
	}
	return nil
}
