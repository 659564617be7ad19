package mcpclient

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

var (
	own        = Holder{Kind: KindUser}
	ofWorkflow = Holder{KindChannel, trace.ChannelWorkflow}
)

func TestWhoseCredentialsACallCarries(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer, other := newScriptedServer(t, "read"), w.replica()
		ann, bob, cat := w.member("ann", access.Member), w.member("bob", access.Member), w.member("cat", access.Admin)
		w.addGranted(Definition{Name: "peer", URL: peer.url, Credentials: Credentials{APIKey: " Bearer server\n", Headers: map[string]string{"x-team": "all"}}})
		assert.Must(w.SetCredentials(w.ctx, cat, "peer", ofWorkflow, Credentials{APIKey: "channel", Headers: map[string]string{"X-TEAM": "flows"}}, db.Precondition{}))
		assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, Credentials{APIKey: "ann"}, db.Precondition{}))
		assert.Must(w.SetCredentials(w.ctx, w.operator, "peer", Holder{KindUser, "Bob"}, Credentials{Headers: map[string]string{"authorization": "Basic bob"}}, db.Precondition{}))

		// The server refuses a session that is used with other credentials than those that opened it.
		const read = "mcp_peer__read"
		w.wantText("read Bearer server all")(other.use(cat, trace.ChannelAPI, read))
		w.wantText("read Bearer channel flows")(other.use(cat, trace.ChannelWorkflow, read))
		w.wantText("read Bearer ann all")(other.use(ann, trace.ChannelAPI, read))
		w.wantText("read Bearer ann flows")(other.use(ann, trace.ChannelWorkflow, read))
		w.wantText("read Basic bob all")(other.use(bob, trace.ChannelAPI, read))

		assert.Must(w.Update(w.ctx, cat, "peer", Change{RequireUserCredentials: new(true)}))
		w.wantText("read Bearer ann")(other.use(ann, trace.ChannelWorkflow, read))
		w.wantFault(CodeCredentialsRequired, "user-credentials")(other.use(cat, trace.ChannelWorkflow, read))
		w.check(w.DeleteCredentials(w.ctx, ann, "peer", own, db.Precondition{}))
		w.wantFault(CodeCredentialsRequired, "")(other.use(ann, trace.ChannelAPI, read))

		w.wantFault("forbidden", "alone")(w.Credentials(w.ctx, cat, "peer", Holder{KindUser, "bob"}))
		w.wantFault("forbidden", "alone")(w.SetCredentials(w.ctx, cat, "peer", Holder{KindUser, "bob"}, Credentials{APIKey: "x"}, db.Precondition{}))
		w.wantFault("forbidden", "operator.admin")(w.SetCredentials(w.ctx, ann, "peer", ofWorkflow, Credentials{APIKey: "x"}, db.Precondition{}))
	})
}

func TestTwoUsersNeverShareAProcess(t *testing.T) {
	w := sqliteFixture(t)
	w.addGranted(Definition{Name: "local", Command: "npx", Credentials: Credentials{Env: map[string]string{"TOKEN": "server"}}})
	for _, user := range []string{"ann", "bob"} {
		p := w.member(user, access.Member)
		assert.Must(w.SetCredentials(w.ctx, p, "local", own, Credentials{Env: map[string]string{"TOKEN": "alike"}}, db.Precondition{}))
		w.wantText(`{"TOKEN":"alike"}`)(w.use(p, trace.ChannelAPI, "mcp_local__env"))
	}
	w.wantText(`{"TOKEN":"server"}`)(w.call("local", "env", ""))
	if n := w.stdio.running.Load(); n != 3 {
		t.Errorf("%d processes", n)
	}
}

func TestSecretsGoInAndNeverComeOut(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		ann := w.member("ann", access.Member)
		secrets := Credentials{APIKey: "hunter2", Headers: map[string]string{"X-Key": "hunter2"}, Env: map[string]string{"KEY": "hunter2"}}
		shown := []any{
			w.add(Definition{Name: "peer", URL: newScriptedServer(t, "read").url, Credentials: secrets}),
			assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, secrets, db.Precondition{})), assert.Must(w.Credentials(w.ctx, ann, "peer", own)),
			assert.Must(w.List(w.ctx, w.operator, db.Page{})), assert.Must(w.Export(w.ctx, w.operator, false)), w.auditLog(),
		}
		var sealed []string
		w.check(w.db.SelectContext(w.ctx, &sealed, `SELECT sealed FROM mcp_credentials`))
		all := string(assert.Must(json.Marshal(append(shown, sealed))))
		if strings.Contains(all, "hunter2") || strings.Count(all, secret.Prefix) != 2 || !strings.Contains(all, "X-Key") {
			t.Error(all)
		}
		if seen := assert.Must(w.Get(w.ctx, ann, "peer")); seen.URL != "" {
			t.Errorf("a member sees %s", seen.URL)
		}

		// A sealed value is of no use in another row.
		w.check(w.editAsAdmin(w.ctx, w.operator, "peer", "tamper", func(tx *writeTx, _ *serverRow) (string, error) {
			_, err := tx.ExecContext(w.ctx, `UPDATE mcp_credentials SET sealed = (SELECT sealed FROM mcp_credentials WHERE kind = 'user')`)
			return "", err
		}))
		w.wantFault("conflict", "enter them again")(w.call("peer", "read", ""))
	})
}

func TestNoSecretFollowsAServerElsewhere(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		first, second, other := newScriptedServer(t, "read"), newScriptedServer(t, "read"), w.replica()
		ann := w.member("ann", access.Member)
		w.addGranted(Definition{Name: "peer", URL: first.url, Credentials: Credentials{APIKey: "server", Headers: map[string]string{"X-Team": "all"}}})
		assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, Credentials{APIKey: "ann"}, db.Precondition{}))
		assert.Must(w.SetCredentials(w.ctx, w.operator, "peer", ofWorkflow, Credentials{APIKey: "channel"}, db.Precondition{}))

		if kept := assert.Must(w.Update(w.ctx, w.operator, "peer", Change{URL: new(first.url + " "), TimeoutSec: new(30)})); kept.SecretsDropped {
			t.Error("the same URL dropped the secrets")
		}
		w.wantText("read Bearer ann all")(other.use(ann, trace.ChannelWorkflow, "mcp_peer__read"))

		if moved := assert.Must(w.Update(w.ctx, w.operator, "peer", Change{URL: &second.url, CredentialsChange: CredentialsChange{Headers: map[string]*string{"X-Team": new("again")}}})); !moved.SecretsDropped {
			t.Error("it does not say that secrets were dropped")
		}
		w.wantText("read  again")(other.use(ann, trace.ChannelWorkflow, "mcp_peer__read"))
		assert.Must(w.Update(w.ctx, w.operator, "peer", Change{CredentialsChange: CredentialsChange{Headers: map[string]*string{"x-team": nil}}}))
		w.wantText("read")(other.use(ann, trace.ChannelWorkflow, "mcp_peer__read"))

		w.add(Definition{Name: "local", Command: "npx", Args: []string{"one"}, Credentials: Credentials{Env: map[string]string{"TOKEN": "t"}}})
		assert.Must(w.Update(w.ctx, w.operator, "local", Change{Args: &[]string{"another"}}))
		w.wantText("{}")(other.call("local", "env", ""))
	})
}

type resolver struct{ answer atomic.Value }

func (r *resolver) LookupNetIP(context.Context, string, string) ([]netip.Addr, error) {
	return []netip.Addr{netip.MustParseAddr(r.answer.Load().(string))}, nil
}

func TestPrivateAddressesAreRefusedAtEveryStep(t *testing.T) {
	var names resolver
	var dials atomic.Int64
	w := sqliteFixture(t, func(o *Options) {
		o.Guard = egress.New(egress.Options{Resolver: &names, Dial: func(context.Context, string, string) (net.Conn, error) {
			dials.Add(1)
			return nil, errors.New("this test has no network")
		}})
	})
	for _, transport := range []string{TransportHTTP, TransportSSE} {
		wanted := Definition{Name: transport, Transport: transport, URL: "https://tools.example.test/mcp"}
		names.answer.Store("8.8.8.8")
		w.add(wanted)

		names.answer.Store("10.0.0.7")
		refused := w.wantFault(egress.CodeRefused, "GOCLAW_MCP_ALLOWED_HOSTS")
		refused(w.call(wanted.Name, "read", ""))
		refused(w.Update(w.ctx, w.operator, wanted.Name, Change{URL: new("https://other.example.test")}))
		wanted.Name = "new"
		refused(w.Create(w.ctx, w.operator, wanted))
		refused(w.TestDefinition(w.ctx, w.operator, wanted))
		refused(w.Import(w.ctx, w.operator, []Bundle{{Definition: wanted}}, false))
	}
	if dials.Load() != 0 {
		t.Error("something was dialled")
	}
}

func TestANewKeyTakesThePlaceOfAnAuthorizationHeader(t *testing.T) {
	stored := Credentials{Headers: map[string]string{authorization: "Bearer old", "X-Team": "ops"}}
	assert.DeepEqual(t, "the headers beside a new key", CredentialsChange{APIKey: new("new")}.apply(stored).Headers, map[string]string{"X-Team": "ops"})
	assert.DeepEqual(t, "the headers once the key is removed", CredentialsChange{APIKey: new("")}.apply(stored).Headers, stored.Headers)
}

func TestDamagedCredentialsAreReplacedOnlyByOnesThatTheServerIsSent(t *testing.T) {
	key, variable := Credentials{APIKey: "ann"}, Credentials{Env: map[string]string{"TOKEN": "ann"}}
	for _, c := range []struct {
		server       Definition
		sent, unsent Credentials
	}{
		{Definition{Name: "peer", URL: newScriptedServer(t, "read").url}, key, variable},
		{Definition{Name: "peer", Command: "npx"}, variable, key},
	} {
		w := sqliteFixture(t)
		ann := w.member("ann", access.Member)
		w.add(c.server)
		assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, c.sent, db.Precondition{}))
		damage := func() {
			w.check(w.db.Write(w.ctx, func(tx *db.Tx) error {
				_, err := tx.ExecContext(w.ctx, `UPDATE mcp_credentials SET sealed = 'damaged'`)
				return err
			}))
		}
		damage()
		w.wantFault("conflict", "damaged")(w.SetCredentials(w.ctx, ann, "peer", own, c.unsent, db.Precondition{}))
		for _, change := range []CredentialsChange{
			{Headers: map[string]*string{"X-Team": nil}},
			{APIKey: new(" "), Headers: map[string]*string{"X-Team": new("ops")}},
		} {
			w.wantFault("conflict", "damaged")(w.ChangeCredentials(w.ctx, ann, "peer", own, change, db.Precondition{}))
		}
		assert.Must(w.SetCredentials(w.ctx, ann, "peer", own, c.sent, db.Precondition{}))
		damage()
		w.check(w.DeleteCredentials(w.ctx, ann, "peer", own, db.Precondition{}))
	}
}
