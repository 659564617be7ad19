package rules

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

const (
	endpoint = "/mcp/server"
	legacy   = "/mcp"
	metadata = "/.well-known/oauth-protected-resource"

	toolsRead     = "mcp.tools.read"
	toolsWrite    = "mcp.tools.write"
	operatorRead  = "operator.read"
	operatorWrite = "operator.write"
	operatorAdmin = "operator.admin"

	alice = "alice@example.test"
	bob   = "bob@example.test"
	carol = "carol@example.test"
)

// workspace is a new tenant, with an operator's client and an anonymous one.
type workspace struct {
	harness.Tenant

	operator  harness.Client // the gateway token, in this workspace
	anonymous harness.Client
}

func newWorkspace(t *testing.T, in *harness.Instance) workspace {
	t.Helper()
	return namedWorkspace(t, in, "w-"+strings.ToLower(rand.Text()))
}

func namedWorkspace(t *testing.T, in *harness.Instance, slug string) workspace {
	t.Helper()
	operator := in.Operator().For(t)
	return workspace{Tenant: operator.CreateTenant(slug), operator: operator.In(slug), anonymous: in.Client().For(t)}
}

// as returns a client that holds the key.
func (w workspace) as(key harness.Key) harness.Client { return w.anonymous.As(key.Secret) }

// user returns a client that holds a new key of this user's.
func (w workspace) user(id string, scopes ...string) harness.Client {
	return w.as(w.operator.CreateKey(id, scopes...))
}

// reader returns a client that holds a new key for the read tools.
func (w workspace) reader() harness.Client { return w.as(w.operator.ReadKey()) }

// put writes a shared document to the default agent's memory.
func (w workspace) put(path, content string) {
	w.operator.PutDocument("default", harness.Document{Path: path, Content: content})
}

func (w workspace) putPersonal(user, path, content string) {
	w.operator.PutDocument("default", harness.Document{Path: path, Content: content, UserID: user})
}

func mcp(c harness.Client) harness.MCP { return c.MCP(harness.Era2026) }

func mcpAt(c harness.Client, path string) harness.MCP {
	session := mcp(c)
	session.Path = path
	return session
}

// list is the cheapest request that needs a good credential.
func list(c harness.Client) *harness.Response { return mcp(c).Do("tools/list", nil) }

func search(c harness.Client, query string) *harness.Response {
	return mcp(c).Call("memory_search", object{"query": query})
}

func read(session harness.MCP, path string) string {
	var document struct{ Text string }
	session.Call("memory_get", object{"path": path}).Structured(&document)
	return document.Text
}

// send posts a body unchanged. It uses the 2025 protocol, which needs no headers that match the body.
func send(c harness.Client, body any) *harness.Response {
	return c.With("Accept", "application/json, text/event-stream").Post(endpoint, body)
}

// unknownKey returns a well-formed key that was never issued.
func unknownKey() string { return fmt.Sprintf("goclaw_%x", rand.Text()[:16]) }

func pathsOf(hits []harness.Hit) (paths []string) {
	for _, hit := range hits {
		paths = append(paths, hit.Path)
	}
	return paths
}

type trace struct {
	harness.Trace

	Address, Client, Error string
	Paths                  []string
	Attempts               int
	DurationMS             *float64 `json:"duration_ms"`
}

// awaitTracesUntil waits until wanted accepts the workspace's public MCP traces, and returns them, newest first.
func (w workspace) awaitTracesUntil(t *testing.T, query string, wanted func([]trace) bool) []trace {
	t.Helper()
	var page struct{ Traces []trace }
	harness.Eventually(t, "the traces of "+query+" are written", func() bool {
		page.Traces = nil
		w.operator.For(t).Get("/v1/traces?channel=mcp_public&limit=1000&" + query).OK().Decode(&page)
		return wanted(page.Traces)
	})
	return page.Traces
}

// traces waits for n traces, and fails the test if there are more.
func (w workspace) traces(t *testing.T, query string, n int) []trace {
	t.Helper()
	found := w.awaitTracesUntil(t, query, func(found []trace) bool { return len(found) >= n })
	if len(found) != n {
		t.Fatalf("%d traces, want %d: %+v", len(found), n, found)
	}
	return found
}

// wantRefusal checks for a JSON refusal with this status.
func wantRefusal(t *testing.T, r *harness.Response, status int) {
	t.Helper()
	var problem harness.Problem
	if r.Status != status || json.Unmarshal([]byte(r.Body), &problem) != nil || problem.Error == "" {
		t.Errorf("got %d %.500s, want %d with a JSON error", r.Status, r.Body, status)
	}
	assert.ContainsFold(t, r.Header.Get("Content-Type"), "application/json")
}

// wantRetry checks for a refusal that says when to retry.
func wantRetry(t *testing.T, r *harness.Response, status int) {
	t.Helper()
	wantRefusal(t, r, status)
	if seconds, err := strconv.Atoi(r.Header.Get("Retry-After")); err != nil || seconds < 1 {
		t.Errorf("Retry-After is %q, want a number of seconds", r.Header.Get("Retry-After"))
	}
}

func wantOverLimit(t *testing.T, r *harness.Response, code string) {
	t.Helper()
	wantRetry(t, r, http.StatusTooManyRequests)
	assert.DeepEqual(t, "error", r.Problem().Error, code)
}

func wantRPCError(t *testing.T, r *harness.Response, code int) {
	t.Helper()
	if message := r.Message(); message.Error == nil || message.Error.Code != code || message.Result != nil {
		t.Errorf("got %d %.500s, want the JSON-RPC error %d", r.Status, r.Body, code)
	}
}

// wantToolError checks for a failure that a model can read, and that names its cause.
func wantToolError(t *testing.T, r *harness.Response, naming ...string) {
	t.Helper()
	result := r.Tool()
	if !result.IsError {
		t.Errorf("got %.500s, want a tool error", r.Body)
	}
	assert.ContainsFold(t, result.Text(), naming...)
}

// wantSameAnswer checks that two responses differ only in their date and request id.
func wantSameAnswer(t *testing.T, got, want *harness.Response) {
	t.Helper()
	undated := func(r *harness.Response) http.Header {
		header := r.Header.Clone()
		header.Del("Date")
		header.Del("X-Request-Id")
		return header
	}
	assert.DeepEqual(t, "status", got.Status, want.Status)
	assert.DeepEqual(t, "headers", undated(got), undated(want))
	assert.DeepEqual(t, "body", got.Body, want.Body)
}
