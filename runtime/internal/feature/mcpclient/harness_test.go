package mcpclient

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// fixture is one replica with one tenant.
type fixture struct {
	*Service

	tb       testing.TB
	ctx      context.Context
	operator access.Principal
	agent    access.Agent
	registry *tool.Registry
	stdio    *fakeStdio
}

func eachDB(t *testing.T, test func(t *testing.T, w *fixture)) {
	t.Helper()
	dbtest.Each(t, func(t *testing.T, database *db.DB) { test(t, newFixture(t, database)) })
}

func sqliteFixture(tb testing.TB, adjust ...func(*Options)) *fixture {
	return newFixture(tb, dbtest.SQLite(tb), adjust...)
}

func newFixture(tb testing.TB, database *db.DB, adjust ...func(*Options)) *fixture {
	return start(tb, database, tenanttest.New(tb, database, "acme"), adjust...)
}

func start(tb testing.TB, database *db.DB, operator access.Principal, adjust ...func(*Options)) *fixture {
	w := &fixture{tb: tb, ctx: tb.Context(), operator: operator, registry: &tool.Registry{}, stdio: &fakeStdio{}}
	w.agent = tenanttest.Caller(tb, database, operator).Agent
	options := Options{
		Box: secret.NewBox(strings.Repeat("k", 32)), Guard: egress.New(egress.Options{AllowedHosts: []string{"127.0.0.1"}}),
		Stdio: w.stdio, Traces: trace.NewRecorder(database), Logger: slog.New(slog.DiscardHandler), Version: "test", MaxProcesses: 8,
	}
	for _, change := range adjust {
		change(&options)
	}
	options.OAuth = oauthclient.New(database, oauthclient.Options{Box: options.Box, Guard: options.Guard, OnTokenChange: ResetConnections})
	w.Service = assert.Must(New(w.ctx, database, options))
	tb.Cleanup(w.Close)
	w.registry.AddSource(ToolPrefix, tool.Exposure{tool.Workflow: access.OperatorWrite}, w.Service)
	return w
}

func (w *fixture) replica() *fixture { return start(w.tb, w.db, w.operator) }

func (w *fixture) check(err error) {
	w.tb.Helper()
	if err != nil {
		w.tb.Fatal(err)
	}
}

func (w *fixture) member(userID string, role access.Role) access.Principal {
	return tenanttest.Member(w.tb, w.db, w.operator, userID, role)
}

func (w *fixture) add(wanted Definition) Server {
	w.tb.Helper()
	created, err := w.Create(w.ctx, w.operator, wanted)
	w.check(err)
	return created
}

// addGranted adds a server, and grants all of it to the default agent.
func (w *fixture) addGranted(wanted Definition) {
	w.tb.Helper()
	w.add(wanted)
	w.grant(wanted.Name, Grant{AgentID: access.Default})
}

func (w *fixture) grant(server string, wanted Grant) {
	w.tb.Helper()
	_, err := w.Grant(w.ctx, w.operator, server, wanted.holder().Kind, wanted, db.Precondition{})
	w.check(err)
}

func (w *fixture) caller(p access.Principal) access.Caller {
	return access.Caller{Principal: p, Agent: w.agent}
}

// use calls a tool through the registry, and returns its text.
func (w *fixture) use(p access.Principal, channel, name string) (string, error) {
	result, err := w.registry.Call(w.ctx, &tool.Call{Caller: w.caller(p), Surface: tool.Workflow, Channel: channel}, name, nil)
	return firstText(result.Content), err
}

// call calls a tool as an admin does.
func (w *fixture) call(server, name, arguments string) (string, error) {
	result, err := w.Call(w.ctx, w.operator, server, name, jsontext.Value(arguments))
	return firstText(result.Content), err
}

func firstText(content jsontext.Value) string {
	var blocks []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(content, &blocks) != nil || len(blocks) == 0 {
		return ""
	}
	return blocks[0].Text
}

func (w *fixture) peersTools() ToolList {
	w.tb.Helper()
	listed, err := w.Tools(w.ctx, w.operator, "peer")
	w.check(err)
	return listed
}

func (w *fixture) grantedNames(p access.Principal) string {
	var names []string
	for _, granted := range assert.Must(w.GrantedTools(w.ctx, w.caller(p), trace.ChannelAPI)) {
		names = append(names, granted.RegistryName)
	}
	return strings.Join(names, " ")
}

func (w *fixture) auditLog() string {
	var lines []string
	for _, entry := range assert.Must(audit.Read(w.ctx, w.db, w.operator, db.Page{})).Entries {
		lines = append(lines, entry.Action+" "+entry.Target)
	}
	return strings.Join(lines, "\n")
}

// wantText returns a check that a call succeeded with this text.
func (w *fixture) wantText(want string) func(string, error) {
	return func(got string, err error) {
		w.tb.Helper()
		if err != nil || got != want {
			w.tb.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
}

// wantFault returns a check that an operation failed with this code and a message that contains words.
func (w *fixture) wantFault(code, words string) func(any, error) {
	return func(_ any, err error) {
		w.tb.Helper()
		if clientErr, ok := errors.AsType[*fault.Error](err); !ok || clientErr.Code != code || !strings.Contains(clientErr.Message, words) {
			w.tb.Fatalf("got %#v (%[1]v); want %s saying %q", err, code, words)
		}
	}
}

func eventually(tb testing.TB, what string, holds func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("it never happened that %s", what)
		}
	}
}
