package mcpclient

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestTheLifeOfAServer(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer, other := newScriptedServer(t, "read"), w.replica()
		go other.Work(w.ctx)
		if tried := assert.Must(w.TestDefinition(w.ctx, w.operator, Definition{URL: peer.url})); !tried.Success || tried.ToolCount != 1 || peer.open() != 0 {
			t.Fatalf("%+v, with %d sessions left", tried, peer.open())
		}
		created := w.add(Definition{Name: " Peer", Transport: "http", URL: peer.url})
		w.wantFault("conflict", "already exists")(w.Create(w.ctx, w.operator, Definition{Name: "peer", URL: peer.url}))
		w.wantText("read")(other.call(created.ID, "mcp_peer__read", ""))
		w.wantFault(tool.CodeUnknownTool, `no tool "absent"`)(other.call("peer", "absent", ""))

		assert.Must(w.Reconnect(w.ctx, w.operator, "peer"))
		before := peer.count("initialize")
		w.wantText("read")(other.call("peer", "read", ""))
		if peer.count("initialize") != before+1 {
			t.Error("the other replica kept its connection")
		}

		assert.Must(w.Update(w.ctx, w.operator, "peer", Change{Enabled: new(false)}))
		w.wantFault(CodeDisabled, "")(other.call("peer", "read", ""))
		eventually(t, "its sessions ended", func() bool { return peer.open() == 0 })
		assert.Must(w.Delete(w.ctx, w.operator, "peer", db.Precondition{}))
		w.wantFault("not_found", "")(other.call("peer", "read", ""))

		w.wantText("mcp_server.delete peer\nmcp_server.update peer enabled\nmcp_server.reconnect peer\nmcp_server.create peer\ntenant.create acme")(w.auditLog(), nil)
		var outcomes []string
		for _, left := range assert.Must(other.options.Traces.List(w.ctx, w.operator, trace.Filter{Channel: trace.ChannelAPI})).Traces {
			outcomes = append(outcomes, fmt.Sprint(left.Name, " ", left.Status, " ", left.Reason))
		}
		w.wantText("mcp_peer__read error server_disabled,mcp_peer__read completed ,mcp_peer__absent error unknown_tool,mcp_peer__read completed ")(strings.Join(outcomes, ","), nil)
	})
}

func TestBadDefinitions(t *testing.T) {
	w := sqliteFixture(t)
	for written, words := range map[string]string{
		`{"name":"a b","url":"http://127.0.0.1"}`: "name must be",
		`{"name":"a"}`: "needs a url",
		`{"name":"a","transport":"ws","url":"http://127.0.0.1"}`:                 "transport must be",
		`{"name":"a","url":"file:///tools"}`:                                     "http://",
		`{"name":"a","url":"http://me:pw@127.0.0.1"}`:                            "no user name",
		`{"name":"a","url":"http://127.0.0.1","command":"npx"}`:                  "no url",
		`{"name":"a","url":"http://127.0.0.1","timeout_sec":-1}`:                 "timeout_sec",
		`{"name":"a","url":"http://127.0.0.1","headers":{"A":"b\r\nC: d"}}`:      "line break",
		`{"name":"a","url":"http://127.0.0.1","headers":{"a":"b","A":"c"}}`:      "twice",
		`{"name":"a","url":"http://127.0.0.1","headers":{"mcp-session-id":"1"}}`: "belongs to the protocol",
		`{"name":"a","command":"bash"}`:                                          "not allowed",
		`{"name":"a","command":"npx","env":{"A=B":"c"}}`:                         "a key of env",
		`{"name":"a","command":"npx","env":{"NODE_OPTIONS":"x"}}`:                "NODE_OPTIONS",
	} {
		var wanted Definition
		w.check(json.Unmarshal([]byte(written), &wanted))
		w.wantFault("invalid_input", words)(w.Create(w.ctx, w.operator, wanted))
		w.wantFault("invalid_input", words)(w.TestDefinition(w.ctx, w.operator, wanted))
		w.wantFault("invalid_input", words)(w.Import(w.ctx, w.operator, []Bundle{{Definition: wanted}}, false))
	}
}

func TestOnlyTheOperatorDefinesAStdioServer(t *testing.T) {
	w := sqliteFixture(t)
	admin, local := w.member("ann", access.Owner), Definition{Name: "local", Command: "npx"}
	refused := w.wantFault("forbidden", "only the gateway token")
	refused(w.Create(w.ctx, admin, local))
	refused(w.TestDefinition(w.ctx, admin, local))
	refused(w.Import(w.ctx, admin, []Bundle{{Definition: local}}, false))

	w.add(local)
	assert.Must(w.Create(w.ctx, admin, Definition{Name: "remote", URL: newScriptedServer(t).url}))
	refused(w.Update(w.ctx, admin, "remote", Change{Command: new("npx")}))
	refused(w.Update(w.ctx, admin, "local", Change{Args: &[]string{"other"}}))
	refused(w.Update(w.ctx, admin, "local", Change{CredentialsChange: CredentialsChange{Env: map[string]*string{"A": new("b")}}}))
	assert.Must(w.Update(w.ctx, admin, "local", Change{Enabled: new(false)}))
}

func TestARefusedVariableIsRefusedOnlyWhenItIsNew(t *testing.T) {
	w := sqliteFixture(t)
	bad := Credentials{Env: map[string]string{"NODE_OPTIONS": "x"}}
	w.add(Definition{Name: "local", Command: "npx"})
	refused := w.wantFault("invalid_input", "NODE_OPTIONS")
	refused(w.SetCredentials(w.ctx, w.member("ann", access.Member), "local", own, bad, db.Precondition{}))
	refused(w.SetCredentials(w.ctx, w.operator, "local", ofWorkflow, bad, db.Precondition{}))
	again := Change{CredentialsChange: CredentialsChange{Env: map[string]*string{"NODE_OPTIONS": new("x"), "OTHER": new("y")}}}
	refused(w.Update(w.ctx, w.operator, "local", again))

	w.check(w.editAsAdmin(w.ctx, w.operator, "local", "seed", func(tx *writeTx, server *serverRow) (string, error) {
		return "", w.storeCredentials(w.ctx, tx, server.ID, serverHolder, bad)
	}))
	assert.Must(w.Update(w.ctx, w.operator, "local", Change{TimeoutSec: new(30)}))
	if edited := assert.Must(w.Update(w.ctx, w.operator, "local", again)); strings.Join(edited.Secrets.Env, " ") != "NODE_OPTIONS OTHER" {
		t.Errorf("%+v", edited.Secrets)
	}
	refused(w.SetCredentials(w.ctx, w.operator, "local", ofWorkflow, bad, db.Precondition{})) // the channel does not have this variable yet

	w.check(w.editAsAdmin(w.ctx, w.operator, "local", "seed", func(tx *writeTx, server *serverRow) (string, error) {
		return "", w.storeCredentials(w.ctx, tx, server.ID, ofWorkflow, bad)
	}))
	assert.Must(w.SetCredentials(w.ctx, w.operator, "local", ofWorkflow, variables("NODE_OPTIONS", "x", "TOKEN", "y"), db.Precondition{}))
}

func TestServersOfTheConfigFile(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		local := ConfigServer{"acme", Definition{Name: "local", Command: "/opt/tool", Credentials: Credentials{Env: map[string]string{"NODE_OPTIONS": "x"}}}}
		later := ConfigServer{"later", Definition{Name: "later", Command: "/opt/tool"}}
		w.check(w.Configure(w.ctx, []ConfigServer{local, later}))
		if w.stdio.started.Load() != 0 {
			t.Error("starting up started a server")
		}
		w.grant("local", Grant{AgentID: "default"})
		w.wantText(`{"NODE_OPTIONS":"x"}`)(w.use(w.operator, trace.ChannelAPI, "mcp_local__env"))
		w.wantFault("conflict", "config file")(w.Update(w.ctx, w.operator, "local", Change{Enabled: new(false)}))
		w.wantFault("conflict", "config file")(w.Delete(w.ctx, w.operator, "local", db.Precondition{}))

		// require_user_grant is not in the config file, so it can be changed.
		assert.Must(w.Update(w.ctx, w.operator, "local", Change{RequireUserGrant: new(true)}))
		w.wantFault("unknown_tool", "")(w.use(w.operator, trace.ChannelAPI, "mcp_local__env"))
		w.wantFault("conflict", "config file")(w.Update(w.ctx, w.operator, "local", Change{RequireUserGrant: new(false), TimeoutSec: new(5)}))
		assert.Must(w.Update(w.ctx, w.operator, "local", Change{RequireUserGrant: new(false)}))

		stranger := tenanttest.New(t, w.db, "later")
		w.storeWaitingServers(w.ctx)
		if listed := assert.Must(w.List(w.ctx, stranger, db.Page{})).Servers; len(listed) != 1 || listed[0].Name != "later" {
			t.Errorf("%+v", listed)
		}

		w.check(w.replica().Configure(w.ctx, []ConfigServer{local}))
		w.check(w.replica().Configure(w.ctx, nil))
		w.wantFault("not_found", "")(w.Get(w.ctx, w.operator, "local"))
		w.check(w.replica().Configure(w.ctx, []ConfigServer{local}))
		w.wantText(`{"NODE_OPTIONS":"x"}`)(w.use(w.operator, trace.ChannelAPI, "mcp_local__env"))
		if n := strings.Count(w.auditLog(), "mcp_server.configure"); n != 2 {
			t.Errorf("configured %d times", n)
		}
		if err := w.Configure(w.ctx, []ConfigServer{{"acme", Definition{Name: "empty"}}}); err == nil || !strings.Contains(err.Error(), "tools.mcp_servers.empty") {
			t.Error(err)
		}
	})
}

func TestImportIsAllOrNothingAndKeepsWhatWasApproved(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer := newScriptedServer(t, "read", "write")
		w.member("ann", access.Member)
		w.addGranted(Definition{Name: "peer", URL: peer.url, Credentials: Credentials{APIKey: "k"}})
		w.grant("peer", Grant{UserID: "ann"})
		bundles := assert.Must(w.Export(w.ctx, w.operator, true))

		fresh := start(t, w.db, tenanttest.New(t, w.db, "fresh"))
		broken := Bundle{Definition: Definition{Name: "broken", URL: peer.url}, Grants: []Grant{{}}}
		w.wantFault("invalid_input", `"broken"`)(fresh.Import(w.ctx, fresh.operator, append(bundles, broken), false))
		assert.Must(fresh.Import(w.ctx, fresh.operator, bundles, true))
		w.wantFault("not_found", "")(fresh.Get(w.ctx, fresh.operator, "peer"))

		if done := assert.Must(fresh.Import(w.ctx, fresh.operator, bundles, false)); done.ServersImported != 1 || done.GrantsApplied != 1 || len(done.Notes) != 1 {
			t.Errorf("%+v", done)
		}
		if again := assert.Must(fresh.Import(w.ctx, fresh.operator, bundles, false)); again.ServersSkipped != 1 || again.GrantsApplied != 0 {
			t.Errorf("%+v", again)
		}
		w.wantText("")(fresh.grantedNames(fresh.member("bob", access.Member)), nil)
		peer.offer(definitionOf("read", "A tool."), definitionOf("write", "Changed since the export."))
		w.wantText("read Bearer k")(fresh.call("peer", "read", ""))
		w.wantFault(tool.CodeHeld, "")(fresh.call("peer", "write", ""))
	})
}

func TestRegistryNamesAreValidAndDistinct(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"github-tools", "get_Issue"}: "mcp_github-tools__get_Issue",
		{"a", "b__c"}:                 "mcp_a__b__c",
		{"files", "file.read"}:        "mcp_files__file_read_c978089e",
	} {
		if got := RegistryName(pair[0], pair[1]); got != want {
			t.Errorf("%q: %s", pair, got)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	word := func(parts ...string) (made string) {
		for range 1 + random.IntN(4) {
			made += parts[random.IntN(len(parts))]
		}
		return made
	}
	valid, taken := regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`), map[string][2]string{}
	for range 20_000 {
		server, name := "a"+word("a", "_", "__", "-", strings.Repeat("s", 15)), word("a", "_", "__", ".", "/", "é", strings.Repeat("t", 30))
		_, imitation, _ := strings.Cut(RegistryName(server, name), "__")
		for _, pair := range [][2]string{{server, name}, {server, imitation}, {serverSegment(server), name}} {
			got := RegistryName(pair[0], pair[1])
			if other, seen := taken[got]; !valid.MatchString(got) || (seen && other != pair) || parseSegment(got) != serverSegment(pair[0]) {
				t.Fatalf("%q is %q, as is %q", pair, got, other)
			}
			taken[got] = pair
		}
	}
}
