package rules

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// unserved lists request targets that must not be served, exactly as they are sent.
var unserved = map[string][]string{
	"the bridge":        {"/mcp/bridge", "/mcp/bridge/", "/mcp/bridge?x=/mcp/server", "/mcp/server/../bridge", "/mcp/%62ridge"},
	"other MCP paths":   {"/mcp/other", "/mcp/server/x", "/mcp/servers", "/mcpx", "/mcp/workspace/x"},
	"trailing slashes":  {"/mcp/", "/mcp/server/", "/mcp/workspace/"},
	"doubled slashes":   {"//mcp/server", "/mcp//server", "//mcp", "/mcp/server//"},
	"dot segments":      {"/mcp/./server", "/./mcp/server", "/mcp/x/../server", "/mcp/bridge/../server", "/../mcp/server", "/mcp/server/.", "/mcp/server/.."},
	"percent-encoding":  {"/mcp/%73erver", "/%6dcp/server", "/%6Dcp", "/mcp%2Fserver", "/mcp/%2e/server", "/mcp/server%00", "/mcp/server%20", "/mcp/%2573erver", "/mcp/server%3Fx"},
	"backslashes":       {`/mcp\server`, `/mcp/server\`, `/\mcp/server`, "/mcp%5Cserver"},
	"parameters":        {"/mcp/server;x=1", "/mcp;x/server", "/mcp;", "/mcp/..;/mcp/server"},
	"letter case":       {"/MCP/server", "/mcp/Server", "/MCP", "//MCP/x/../%73erver"},
	"fragments":         {"/mcp/server#x"},
	"ways from others":  {"/v1/../mcp/server", "/v1/%2e%2e/mcp/server", "/v1/..%2fmcp/server", `/v1/..\mcp/server`, "/app/../mcp/server", "/oauth/../mcp/bridge", "/health/../mcp/server"},
	"ways from OAuth":   {metadata + "/../../mcp/server", metadata + "//mcp/server", metadata + "/mcp/%73erver", metadata + "/", metadata + "x"},
	"the absolute form": {"http://localhost/mcp/bridge", "http://localhost/mcp/x/../server", "http://localhost/mcp/%73erver"},
}

func wantUnserved(t *testing.T, client harness.Client) {
	for kind, targets := range unserved {
		t.Run(kind, func(t *testing.T) {
			for _, target := range targets {
				for _, method := range []string{http.MethodGet, http.MethodPost} {
					r := client.For(t).Raw(method, target)
					if r.Status != http.StatusNotFound || r.Header.Get("Location") != "" {
						t.Errorf("%s %s: got %d %s, want 404 and no redirect", method, target, r.Status, r.Body)
						continue
					}
					wantRefusal(t, r, http.StatusNotFound)
				}
			}
		})
	}
}

func TestOnlyTheExactPathReachesTheEndpoint(t *testing.T) {
	t.Parallel()
	in := withTestTools.get(t)
	for name, origin := range map[string]string{"through the gateway": in.URL, "at the runtime alone": in.Runtimes[0].URL} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, in)
			for _, target := range []string{endpoint, legacy, endpoint + "?next=/../bridge", "http://localhost" + endpoint} {
				wantRefusal(t, w.anonymous.At(origin).Raw(http.MethodPost, target), http.StatusUnauthorized)
			}
			wantUnserved(t, w.reader().At(origin))
			t.Run("not even the gateway token opens the bridge", func(t *testing.T) {
				wantRefusal(t, w.operator.For(t).At(origin).Raw(http.MethodPost, "/mcp/bridge"), http.StatusNotFound)
			})
		})
	}
}

// With no runtime behind it, a gateway's 404 can only be its own.
func TestTheGatewayPassesOnlyItsOwnListOfPaths(t *testing.T) {
	t.Parallel()
	in := harness.New(t, harness.Options{Layout: harness.Split})
	in.Start()
	in.Runtimes[0].Stop()

	wantUnserved(t, in.Client())
	for _, path := range []string{"/readyz", "/metrics", "/debug/pprof/", "/config/", "/.env", "/v2/agents"} {
		wantRefusal(t, in.Operator().Get(path), http.StatusNotFound)
	}
	for _, path := range []string{
		endpoint, legacy, "/mcp/workspace", metadata, metadata + endpoint, "/health", "/oauth/token",
		"/.well-known/oauth-authorization-server", "/", "/app/keys", "/v1/agents", harness.DocumentPath("default", "ghi chú.md"),
	} {
		t.Run("asks to retry "+path, func(t *testing.T) {
			r := in.Client().For(t).Get(path)
			if r.Status != http.StatusServiceUnavailable {
				r.Want(http.StatusBadGateway)
			}
			wantRetry(t, r, r.Status)
		})
	}
}

func TestTheConsoleCanBeLeftUnrouted(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split, Env: harness.Env{"DEWEE_GATEWAY_CONSOLE": "off"}})
	key := in.Operator().At(in.Runtimes[0].URL).ReadKey()
	for _, path := range []string{"/", "/app/keys", "/v1/agents", "/v1/openapi.json"} {
		wantRefusal(t, in.Operator().Get(path), http.StatusNotFound)
	}
	list(in.Client().As(key.Secret)).OK()
}

func TestRoutesWhoseSwitchIsOffStayAbsentBesideThePublicEndpoint(t *testing.T) {
	t.Parallel()
	w := product.workspace(t)
	for _, path := range []string{"/mcp/workspace", metadata, metadata + endpoint, metadata + legacy, metadata + "/mcp/workspace"} {
		r := w.anonymous.Get(path)
		wantRefusal(t, r, http.StatusNotFound)
		assert.DeepEqual(t, "CORS", r.Header.Get("Access-Control-Allow-Origin"), "")
	}
	assert.Lacks(t, list(w.anonymous).Header.Get("WWW-Authenticate"), "resource_metadata")
}

func TestTheRuntimeReportsItsHealthWithoutAToken(t *testing.T) {
	t.Parallel()
	runtime := harness.NewClient(t, withTestTools.get(t).Runtimes[0].URL)
	runtime.Get("/health").Want(http.StatusOK)
	runtime.Get("/readyz").Want(http.StatusOK)
}
