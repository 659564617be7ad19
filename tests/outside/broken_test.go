package outside

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

var stockCaddy = harness.Program{Name: "stockcaddy", Dir: "tests/bench/stockcaddy"}

// pathMatcher routes the gateway's paths with stock Caddy's path matcher.
const pathMatcher = `
	@routed path /mcp /mcp/server /mcp/workspace /.well-known/oauth-* /health / /app/* /v1/* /oauth/*
	handle @routed {
		reverse_proxy RUNTIME
	}
	handle {
		respond 404
	}`

// A proxied is an instance with a stock Caddy in front of it.
type proxied struct {
	*harness.Instance

	front, token string
}

func startProxied(t *testing.T, env harness.Env) proxied {
	t.Helper()
	front := "http://" + testenv.FreeAddress(t)
	in := harness.Start(t, harness.Options{
		Layout: harness.Split,
		Env:    harness.RaisedLimits().With(harness.Env{"GOCLAW_PUBLIC_URL": front}).With(env),
	})
	return proxied{in, front, in.Operator().ReadKey().Secret}
}

// serve runs Caddy with these directives, in which GATEWAY and RUNTIME stand for their addresses.
func (p proxied) serve(t *testing.T, directives string) {
	t.Helper()
	directives = strings.NewReplacer("GATEWAY", hostPort(p.URL), "RUNTIME", hostPort(p.Runtimes[0].URL)).Replace(directives)
	harness.NewProcess(t, harness.Command{
		Path:  stockCaddy.Path(t),
		Args:  []string{"run", "--adapter", "caddyfile", "--config", "-"},
		Env:   harness.Env{"HOME": t.TempDir()},
		Stdin: fmt.Sprintf("{\nadmin off\n}\n%s {\nbind 127.0.0.1\n%s\n}\n", p.front, directives),
	}, p.front).Start()
}

func toGateway(option string) string { return "reverse_proxy GATEWAY {\n" + option + "\n}" }

func bridgeTo(upstream string) string {
	return "handle /mcp/bridge {\nreverse_proxy " + upstream + "\n}\nhandle {\nreverse_proxy GATEWAY\n}"
}

func TestCheckFindsWhatAProxyBreaks(t *testing.T) {
	t.Parallel()
	p := startProxied(t, nil)
	// Like the bridge's real listener, this server responds with 401.
	bridge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer bridge.Close()

	for _, c := range []struct {
		name, directives string
		want             func(report)
	}{
		{"nothing", toGateway(""), func(r report) { r.only("fail").only("warn").only("skip", "certificate") }},
		{"a stock path matcher", pathMatcher, func(r report) {
			r.says("path spellings", "fail", "reach the runtime", "/mcp/x/../server: 404 from the runtime", "A path matcher", "dewee-gateway")
			r.says("bridge", "fail", "A path matcher").says("event stream", "pass")
		}},
		{"the bridge routed to the runtime", bridgeTo("RUNTIME"), func(r report) {
			r.says("bridge", "fail", "reach the runtime", "Remove the route to /mcp/bridge")
		}},
		{"the bridge routed to its listener", bridgeTo(hostPort(bridge.URL)), func(r report) {
			r.only("fail", "bridge").says("bridge", "fail", "are answered", "POST /mcp/bridge: 401", "Remove the route to /mcp/bridge")
		}},
		{"buffering", toGateway("response_buffers 64KiB"), func(r report) {
			r.only("fail", "event stream").says("event stream", "fail", "buffered", "response_buffers", "proxy_buffering off")
		}},
		{"wildcard CORS", toGateway(`header_down Access-Control-Allow-Origin "*"`), func(r report) {
			r.only("fail", "CORS").says("CORS", "fail", "Access-Control-Allow-Origin: *", "GOCLAW_ALLOWED_ORIGINS")
		}},
		{"reflected CORS", toGateway("header_down Access-Control-Allow-Origin {header.Origin}"), func(r report) {
			r.only("fail", "CORS").says("CORS", "fail", "any web page is let in")
		}},
		{"no Origin", toGateway("header_up -Origin"), func(r report) {
			r.only("fail", "CORS").says("CORS", "fail", "does not see that header")
		}},
		{"no Authorization", toGateway("header_up -Authorization"), func(r report) {
			r.only("fail", "handshake").says("handshake", "fail", "did not get the Authorization header")
		}},
		{"no Deprecation", toGateway("header_down -Deprecation"), func(r report) {
			r.only("fail", "deprecation").says("deprecation", "fail", "pass headers on unchanged")
		}},
		{"a credential added", toGateway(`header_up Authorization "Bearer ` + p.token + `"`), func(r report) {
			r.says("/mcp/server", "fail", "adds a credential")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p.serve(t, c.directives)
			c.want(check(t, p.token, p.front))
		})
	}

	t.Run("no gateway", func(t *testing.T) {
		output := checkCommand(t, "", p.Runtimes[0].URL).Run(t)
		assert.Equal(t, "exit code", output.ExitCode, 1)
		assert.Contains(t, output.Stdout, "FAIL unrouted paths: ", "keep the runtime's port private", "GET /readyz: 200", "which --json lists", "GOCLAW_PUBLIC_URL")
	})
}

// While the endpoint is off, every spelling gets a 404. The only difference is which server sends it.
func TestCheckFindsAPathMatcherWithPublicMCPOff(t *testing.T) {
	t.Parallel()
	p := startProxied(t, harness.Env{"GOCLAW_MCP_PUBLIC_ENABLED": ""})
	p.serve(t, pathMatcher)
	check(t, "", p.front).says("/mcp/server", "pass", "off").says("path spellings", "fail", "A path matcher")
}

func TestCheckFindsWhatKeepsClientsFromSigningIn(t *testing.T) {
	t.Parallel()
	p := startProxied(t, harness.OAuthOn())
	for directives, want := range map[string]string{
		"handle /oauth/* {\nredir * /company-login\n}\nhandle {\nreverse_proxy GATEWAY\n}": "with no sign-in of its own",
		toGateway("header_down WWW-Authenticate Bearer"):                                   "does not say where to sign in",
	} {
		t.Run(want, func(t *testing.T) {
			p.serve(t, directives)
			check(t, "", p.front).says("sign-in", "fail", want)
		})
	}
}
