package llm

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
)

const (
	testKey     = "sk-test-0123456789"
	bridgeToken = "bridge-token-0123456789abcdef0123456789"
)

// A workspace is one tenant of a service.
type workspace struct {
	*Service

	t     *testing.T
	admin access.Principal
}

func newWorkspace(t *testing.T) workspace { return workspaceOn(t, dbtest.SQLite(t)) }

func workspaceOn(t *testing.T, database *db.DB) workspace {
	guard := egress.New(egress.Options{AllowedHosts: []string{"127.0.0.1"}})
	t.Cleanup(guard.CloseIdleConnections)
	service := New(database, tenant.New(database), Options{Box: secret.NewBox("a key for tests"), Guard: guard, Sandbox: &sandbox.Sandbox{Homes: t.TempDir(), Off: true}})
	return workspace{Service: service, t: t}.neighbor(access.Default)
}

func (w workspace) neighbor(slug string) workspace {
	w.admin = tenanttest.New(w.t, w.db, slug)
	return w
}

// add saves a provider, and appends its model "m" to the defaults.
func (w workspace) add(wanted Definition) {
	w.t.Helper()
	before := assert.Must(w.Defaults(w.t.Context(), w.admin))
	assert.Must(w.Create(w.t.Context(), w.admin, wanted))
	assert.Must(w.SetDefaults(w.t.Context(), w.admin, DefaultsChange{Models: append(before.Models, wanted.Name+"/m")}))
}

// scripted adds a model that gives these replies in order, and then repeats the last.
func (w workspace) scripted(name string, replies ...modeltest.Reply) *modeltest.Model {
	w.t.Helper()
	var model *modeltest.Model
	model = modeltest.Start(w.t, func(modeltest.Request) modeltest.Reply { return replies[min(len(model.Requests()), len(replies))-1] })
	w.add(Definition{Name: name, BaseURL: model.BaseURL, APIKey: testKey})
	return model
}

// fakeClaude installs a shell script as the Claude CLI.
func (w workspace) fakeClaude(script string) {
	w.t.Helper()
	w.options.ClaudeCLI = filepath.Join(w.t.TempDir(), "claude")
	if err := os.WriteFile(w.options.ClaudeCLI, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
		w.t.Fatal(err)
	}
}

// outcome is everything that the caller of a turn could observe.
type outcome struct {
	text     string
	err      error
	deltas   []string
	calls    []string
	attempts []Attempt
}

// turn runs a turn with the tools "read" and "write". Only "write" has side effects.
func (w workspace) turn(changes ...func(*Request)) outcome {
	return w.turnUntil(w.t.Context(), changes...)
}

func (w workspace) turnUntil(ctx context.Context, changes ...func(*Request)) (o outcome) {
	r := Request{
		TenantID: w.admin.TenantID, AgentID: tenanttest.Caller(w.t, w.db, w.admin).Agent.ID, Message: "Hello",
		Tools: []Tool{{Name: "read", InputSchema: jsontext.Value(`{"type":"object"}`)}, {Name: "write"}},
		CallTool: func(_ context.Context, name string, arguments jsontext.Value) string {
			o.calls = append(o.calls, name+string(arguments))
			return "result of " + name
		},
		Bridge: func() Bridge {
			return Bridge{URL: "http://bridge.invalid/mcp/bridge", Headers: map[string]string{"Authorization": "Bearer " + bridgeToken}}
		},
		Acted:     func() bool { return slices.Contains(o.calls, "write{}") },
		OnText:    func(delta string) { o.deltas = append(o.deltas, delta) },
		OnAttempt: func(attempt Attempt) { o.attempts = append(o.attempts, attempt) },
	}
	for _, change := range changes {
		change(&r)
	}
	text, err := w.Answer(ctx, r)
	o.text, o.err = text, err
	return o
}

// want checks the text and each attempt's code. The code "ok" stands for success.
func (o outcome) want(t *testing.T, text string, codes ...string) {
	t.Helper()
	var got []string
	for _, attempt := range o.attempts {
		if attempt.Err == nil {
			got = append(got, "ok")
		} else {
			got = append(got, attempt.Err.Code)
		}
	}
	if o.text != text || !slices.Equal(got, codes) || (o.err == nil) != slices.Contains(codes, "ok") {
		t.Fatalf("got %.200q after %v with the error %v; want %.200q after %v", o.text, got, o.err, text, codes)
	}
}
