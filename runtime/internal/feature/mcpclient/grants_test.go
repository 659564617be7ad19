package mcpclient

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// usable asserts that exactly these of peer's tools are listed for p, and can be called.
func (w *fixture) usable(p access.Principal, want ...string) {
	w.tb.Helper()
	var called []string
	for _, name := range []string{"delete_all", "read", "write"} {
		if _, err := w.use(p, trace.ChannelAPI, "mcp_peer__"+name); err == nil {
			called = append(called, name)
		} else {
			w.wantFault(tool.CodeUnknownTool, "granted")(nil, err)
		}
	}
	listed := strings.ReplaceAll(w.grantedNames(p), "mcp_peer__", "")
	if wanted := strings.Join(want, " "); listed != wanted || strings.Join(called, " ") != wanted {
		w.tb.Fatalf("listed %q, called %q, want %q", listed, called, wanted)
	}
}

func TestGrants(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer, other := newScriptedServer(t, "read", "write", "delete_all"), w.replica()
		ann, bob := w.member("ann", access.Member), w.member("bob", access.Member)
		w.add(Definition{Name: "peer", URL: peer.url})
		other.usable(ann)
		if peer.count("initialize") != 0 {
			t.Fatal("a caller without a grant caused a connection")
		}

		w.grant("peer", Grant{AgentID: "default"})
		other.usable(ann, "delete_all", "read", "write")
		w.grant("peer", Grant{AgentID: w.agent.ID, ToolAllow: []string{"mcp_peer__read", " write", "delete_all"}, ToolDeny: []string{"delete_*"}})
		other.usable(ann, "read", "write")

		w.grant("peer", Grant{UserID: "Ann", ToolDeny: []string{"write"}})
		other.usable(ann, "read")
		other.usable(bob)
		other.usable(w.operator)

		open := Change{RequireUserGrant: new(false)}
		w.wantFault("conflict", "revoke them")(w.Update(w.ctx, w.operator, "peer", open))
		w.check(w.Revoke(w.ctx, w.operator, "peer", Holder{KindUser, "ann"}, db.Precondition{}))
		other.usable(ann)
		other.usable(bob)
		assert.Must(w.Update(w.ctx, w.operator, "peer", open))
		other.usable(bob, "read", "write")

		w.grant("peer", Grant{UserID: "bob"})
		w.check(w.Revoke(w.ctx, w.operator, "peer", Holder{KindAgent, "default"}, db.Precondition{}))
		other.usable(bob)
		w.wantFault("not_found", "no grant")(nil, w.Revoke(w.ctx, w.operator, "peer", Holder{KindAgent, "default"}, db.Precondition{}))
		w.wantFault("not_found", "no agent")(w.Grant(w.ctx, w.operator, "peer", KindAgent, Grant{AgentID: "ghost\x00"}, db.Precondition{}))
		w.wantFault("not_found", "not a member")(w.Grant(w.ctx, w.operator, "peer", KindUser, Grant{UserID: "ghost"}, db.Precondition{}))
		w.wantFault("forbidden", "operator.admin")(w.Grant(w.ctx, bob, "peer", KindUser, Grant{UserID: "bob"}, db.Precondition{}))
	})
}

func TestPatterns(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"read", "read"}: true, {"read", "reads"}: false, {"*", "a/b"}: true, {"get_*", "get_"}: true, {"get_*", "forget_x"}: false,
		{"*_file", "read_file"}: true, {"a*a", "a"}: false, {"a*b*c", "a-c-b-c"}: true, {"a*b*c", "a-c"}: false, {"[a]", "[a]"}: true,
	} {
		if matchGlob(pair[0], pair[1]) != want {
			t.Errorf("%q: not %v", pair, want)
		}
	}
}

func TestExternalToolsAreNeitherPublicNorAnotherTenants(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		w.addGranted(Definition{Name: "peer", URL: newScriptedServer(t, "read").url})
		w.wantText("read")(w.use(w.operator, trace.ChannelAPI, "mcp_peer__read"))

		w.wantFault(tool.CodeUnknownTool, "unknown tool")(w.registry.Call(w.ctx, &tool.Call{Caller: w.caller(w.operator), Surface: tool.Public}, "mcp_peer__read", nil))
		w.wantFault(tool.CodeUnknownTool, "")(w.registry.Describe(w.ctx, tool.Public, w.caller(w.operator), "mcp_peer__read"))
		w.wantFault(tool.CodeUnknownTool, "")(w.use(w.member("vic", access.Viewer), trace.ChannelAPI, "mcp_peer__read"))

		id, stranger := assert.Must(w.Get(w.ctx, w.operator, "peer")).ID, tenanttest.New(t, w.db, "other")
		w.wantFault(tool.CodeUnknownTool, "")(w.use(stranger, trace.ChannelAPI, "mcp_peer__read"))
		w.wantFault("not_found", "")(w.Get(w.ctx, stranger, id))
		w.wantFault("not_found", "")(w.Call(w.ctx, stranger, id, "read", nil))
		w.wantFault("not_found", "")(w.Delete(w.ctx, stranger, id, db.Precondition{}))
	})
}

func TestARemovedMemberLosesGrantsAndCredentialsAtOnce(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		peer, other := newScriptedServer(t, "read"), w.replica()
		go other.Work(w.ctx)
		ann := w.member("ann", access.Member)
		w.addGranted(Definition{Name: "peer", URL: peer.url})
		w.grant("peer", Grant{UserID: "ann"})
		assert.Must(w.SetCredentials(w.ctx, ann, "peer", Holder{Kind: KindUser}, Credentials{APIKey: "ann"}, db.Precondition{}))
		other.wantText("read Bearer ann")(other.use(ann, trace.ChannelAPI, "mcp_peer__read"))

		removal := assert.Must(tenant.New(w.db, Holdings()...).RemoveMember(w.ctx, w.operator, "ann", tenant.RemovalOptions{}))
		if removal.Ended["mcp_grants"] != 1 || removal.Ended["mcp_credentials"] != 1 {
			t.Errorf("%+v", removal)
		}
		other.usable(ann)
		eventually(t, "her session ended, and the shared one stayed", func() bool { return peer.open() == 1 })
	})
}

func TestADenialThatCouldNeverMatchIsRefused(t *testing.T) {
	w := sqliteFixture(t)
	w.add(Definition{Name: "peer", URL: newScriptedServer(t, "file.delete").url, Enabled: new(false)})
	deny := Grant{AgentID: access.Default, ToolDeny: []string{RegistryName("peer", "file.delete")}}
	w.wantFault("invalid_input", "own name")(w.Grant(w.ctx, w.operator, "peer", KindAgent, deny, db.Precondition{}))
	assert.Must(w.Update(w.ctx, w.operator, "peer", Change{Enabled: new(true)}))
	w.peersTools()
	w.grant("peer", deny)
	w.wantFault(tool.CodeUnknownTool, "")(w.use(w.operator, trace.ChannelAPI, deny.ToolDeny[0]))
}

func TestAMisspeltDenialIsRefused(t *testing.T) {
	w := sqliteFixture(t)
	peer := newScriptedServer(t, "read", "write", "delete_all")
	w.add(Definition{Name: "peer", URL: peer.url})
	for _, typo := range []string{"delete_al", "Delete_all", "mcp_peer__delete", "mcp_other__delete_all"} {
		w.wantFault("invalid_input", "check the spelling")(w.Grant(w.ctx, w.operator, "peer", KindAgent, Grant{AgentID: access.Default, ToolDeny: []string{"write", typo}}, db.Precondition{}))
	}
	w.usable(w.operator)
	w.grant("peer", Grant{AgentID: access.Default, ToolDeny: []string{" mcp_peer__delete_all", "purge*"}})
	w.usable(w.operator, "read", "write")

	peer.offer(definitionOf("wipe", "A tool that came unannounced."))
	w.grant("peer", Grant{AgentID: access.Default, ToolDeny: []string{"wipe", "delete_all"}})
}

func TestADenialThatFitsOnlyRegistryNamesIsRefused(t *testing.T) {
	w := sqliteFixture(t)
	w.addGranted(Definition{Name: "peer", URL: newScriptedServer(t, "file.delete", "delete_all", "db__drop").url})
	w.peersTools()
	for _, pattern := range []string{"mcp_peer__file_*", RegistryName("peer", "file.delete") + "*", "mcp_old__delete_all*", "mcp_*", "*__delete_all"} {
		w.wantFault("invalid_input", "not with registry names")(w.Grant(w.ctx, w.operator, "peer", KindAgent, Grant{AgentID: access.Default, ToolDeny: []string{pattern}}, db.Precondition{}))
	}
	w.grant("peer", Grant{AgentID: access.Default, ToolDeny: []string{"mcp_peer__delete_*", "mcp_peer__purge*", "file.*", "*__*", "*peer*"}})
	assert.Equal(t, "the tools that are left", w.grantedNames(w.operator), "")
}

func TestASuspendedGrantIsStillSuspendedAfterAnImport(t *testing.T) {
	eachDB(t, func(t *testing.T, w *fixture) {
		w.add(Definition{Name: "peer", URL: newScriptedServer(t, "read", "write", "delete_all").url, Enabled: new(false)})
		moved := func() *fixture {
			other := sqliteFixture(t)
			assert.Must(other.Import(w.ctx, other.operator, assert.Must(w.Export(w.ctx, w.operator, false)), false))
			return other
		}
		purge := Grant{AgentID: access.Default, ToolDeny: []string{"purge_*"}}
		w.grant("peer", purge) // before any tool is listed
		assert.Must(w.Update(w.ctx, w.operator, "peer", Change{Enabled: new(true)}))
		w.peersTools()
		w.usable(w.operator)
		suspended := moved()
		suspended.usable(suspended.operator)

		w.grant("peer", purge)
		other := moved()
		other.usable(other.operator, "delete_all", "read", "write")
	})
}
