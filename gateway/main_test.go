package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

func TestPlainGatewayLeavesNoTrace(t *testing.T) {
	for name, home := range map[string]string{"with a home": t.TempDir(), "without one": ""} {
		t.Run(name, func(t *testing.T) {
			p, address := startGateway(t, variables{envUpstream: startRuntime(t, tellCaller), envConsole: "No", "HOME": home})
			p.stdin.Close() // only a supervised gateway stops when its input closes
			for path, want := range map[string]int{"/mcp": 200, "/health": 200, "/": 404, "/v1/traces": 404, "/.well-known/acme-challenge/x": 404} {
				if got := get(plain(), "http://"+address+path, "Host", "mcp.example.test"); got.status != want {
					t.Errorf("%s: %+v; want %d", path, got, want)
				}
			}
			_ = p.Process.Signal(syscall.SIGTERM)
			if code, output := p.finish(); code != 0 || output != "" {
				t.Errorf("exit code %d, output %q", code, output)
			}
			for _, dir := range []string{home, p.Dir} {
				if written, _ := os.ReadDir(dir); len(written) > 0 {
					t.Errorf("wrote %v", written)
				}
			}
		})
	}
}

func TestOutageIsLoggedOnceWithoutTheRequest(t *testing.T) {
	p, address := startGateway(t, variables{envUpstream: "unix/" + filepath.Join(t.TempDir(), "absent")})
	for range 3 {
		got := get(plain(), "http://"+address+"/oauth/callback?code=hunter2", "Authorization", "Bearer hunter2", "X-Api-Key", "hunter2")
		if got.status != http.StatusServiceUnavailable {
			t.Errorf("got %+v", got)
		}
	}
	_ = p.Process.Signal(syscall.SIGTERM)
	_, log := p.finish()
	if strings.Count(log, "\n") != 1 || !strings.Contains(log, "runtime unavailable") || strings.Contains(log, "hunter2") {
		t.Errorf("logged %q", log)
	}
}

func TestHTTPProxyIsIgnored(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy was used") }))
	defer proxy.Close()
	runtime := httptest.NewServer(http.HandlerFunc(tellCaller))
	defer runtime.Close()
	// Go bypasses HTTP_PROXY for "localhost" and loopback addresses, but not for "LOCALHOST".
	upstream := strings.Replace(runtime.URL, "http://127.0.0.1", "LOCALHOST", 1)
	_, address := startGateway(t, variables{envUpstream: upstream, "HTTP_PROXY": proxy.URL})
	if got := get(plain(), "http://"+address+"/mcp"); got.body != "127.0.0.1" {
		t.Errorf("got %+v", got)
	}
}

func TestCallerCannotForgeItsAddress(t *testing.T) {
	const forged, caller = "198.51.100.66", "203.0.113.7"
	runtime := startRuntime(t, tellCaller)
	for trusted, want := range map[string]string{
		"":                      "127.0.0.1",
		"10.0.0.0/8":            "127.0.0.1",
		"127.0.0.1":             "10.1.2.3",
		"127.0.0.1, 10.0.0.0/8": caller,
		"private_ranges":        caller,
	} {
		_, address := startGateway(t, variables{envUpstream: runtime, envTrustedProxies: trusted})
		got := get(plain(), "http://"+address+"/mcp", "X-Forwarded-For", forged, "X-Forwarded-For", caller+", 10.1.2.3")
		if got.body != want {
			t.Errorf("trusting %q: %+v; want %s", trusted, got, want)
		}
	}
}

func TestShutdownFinishesCallsInFlight(t *testing.T) {
	for name, stop := range map[string]func(*process) error{
		"SIGTERM":     func(p *process) error { return p.Process.Signal(syscall.SIGTERM) },
		"SIGINT":      func(p *process) error { return p.Process.Signal(syscall.SIGINT) },
		"parent gone": func(p *process) error { return p.stdin.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			release := make(chan struct{})
			p, address, result := startSlowCall(t, variables{envSupervised: "1"}, release)
			if err := stop(p); err != nil {
				t.Fatal(err)
			}
			eventually(t, "the gateway stops accepting", func() bool { return !accepts(address) })
			close(release)
			if got := <-result; got.body != "finished" {
				t.Errorf("the call got %+v", got)
			}
			if code, output := p.finish(); code != 0 || output != "" {
				t.Errorf("exit code %d, output %q", code, output)
			}
		})
	}
}

func TestShutdownEndsWithTheGrace(t *testing.T) {
	p, _, result := startSlowCall(t, variables{envGrace: "0"}, nil)
	_ = p.Process.Signal(syscall.SIGTERM)
	if code, output := p.finish(); code != 0 {
		t.Errorf("exit code %d, output %q", code, output)
	}
	if got := <-result; got.status == http.StatusOK {
		t.Errorf("the call got %+v", got)
	}
}

// startSlowCall returns once a call has reached the runtime, which responds only after release is closed.
func startSlowCall(t *testing.T, env variables, release <-chan struct{}) (*process, string, <-chan answer) {
	t.Helper()
	var arrived atomic.Bool
	env[envUpstream] = startRuntime(t, func(w http.ResponseWriter, r *http.Request) {
		arrived.Store(true)
		select {
		case <-release:
			_, _ = io.WriteString(w, "finished")
		case <-r.Context().Done():
		}
	})
	p, address := startGateway(t, env)
	result := make(chan answer, 1)
	go func() { result <- get(plain(), "http://"+address+"/mcp/server") }()
	eventually(t, "the call arrives", arrived.Load)
	return p, address, result
}

func TestFailedStartIsOneLine(t *testing.T) {
	_, taken := startGateway(t, variables{envUpstream: startRuntime(t, tellCaller)})
	_, takenPort, _ := strings.Cut(taken, ":")
	withDomain := func(name, value string) variables {
		env := domainSettings(t)
		env[name] = value
		return env
	}
	for setting, env := range map[string]variables{
		envListen:    {envListen: taken},
		envDomain:    withDomain(envDomain, "https://dewee.test/"),
		envHTTPPort:  withDomain(envHTTPPort, takenPort),
		envHTTPSPort: withDomain(envHTTPSPort, takenPort),
		envDataDir:   withDomain(envDataDir, filepath.Join(os.DevNull, "certificates")),
	} {
		code, output := launch(t, env).finish()
		if code != 1 || strings.Count(output, "\n") != 1 || !strings.Contains(output, setting) {
			t.Errorf("%s: exit code %d, output %q", setting, code, output)
		}
	}
}

func TestCommands(t *testing.T) {
	env := variables{envUpstream: startRuntime(t, tellCaller)}
	startGateway(t, env)
	for _, test := range []struct {
		command string
		env     variables
		code    int
		output  string
	}{
		{"health", env, 0, ""},
		{"health", variables{envListen: "127.0.0.1:" + freePort(t)}, 1, "connection refused"},
		{"version", nil, 0, "dewee-gateway dev, Caddy"},
		{"list-modules", nil, 0, "http.handlers.dewee"},
	} {
		if code, output := launch(t, test.env, test.command).finish(); code != test.code || !strings.Contains(output, test.output) {
			t.Errorf("%s: exit code %d, output %q; want %d and %q", test.command, code, output, test.code, test.output)
		}
	}
}

func domainSettings(t *testing.T) variables {
	t.Helper()
	return variables{
		envDomain: "dewee.test", envTLS: "internal", envListen: "127.0.0.1:8080",
		envHTTPPort: freePort(t), envHTTPSPort: freePort(t), envDataDir: filepath.Join(t.TempDir(), "my {data}"),
	}
}

func TestDomain(t *testing.T) {
	env := domainSettings(t)
	env[envUpstream] = startRuntime(t, tellCaller)
	p := launch(t, env)

	roots := x509.NewCertPool()
	secure := func(http2 bool) *http.Transport {
		return &http.Transport{ForceAttemptHTTP2: http2, TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "dewee.test"}}
	}
	httpsURL, httpURL := "https://127.0.0.1:"+env[envHTTPSPort], "http://127.0.0.1:"+env[envHTTPPort]
	eventually(t, "the certificate is issued", func() bool {
		root, _ := os.ReadFile(filepath.Join(env[envDataDir], "pki/authorities/local/root.crt"))
		return roots.AppendCertsFromPEM(root) && get(secure(false), httpsURL).err == nil
	})

	for protocol, http2 := range map[string]bool{"HTTP/1.1": false, "HTTP/2.0": true} {
		if got := get(secure(http2), httpsURL+"/mcp/server", "Host", "dewee.test"); got.body != "127.0.0.1" || got.protocol != protocol {
			t.Errorf("%s: %+v", protocol, got)
		}
	}
	for name, got := range map[string]answer{
		"a dot segment":  get(secure(true), httpsURL+"/mcp/x/../server", "Host", "dewee.test"),
		"another host":   get(secure(true), httpsURL+"/mcp/server", "Host", "other.test"),
		"MCP over HTTP":  get(plain(), httpURL+"/mcp/server", "Host", "dewee.test"),
		"/mcp over HTTP": get(plain(), httpURL+"/mcp", "Host", "dewee.test"),
	} {
		if got.status != http.StatusNotFound || !json.Valid([]byte(got.body)) {
			t.Errorf("%s: %+v; want a JSON 404", name, got)
		}
	}
	if got := get(plain(), httpURL+"/", "Host", "other.test"); got.location != "https://dewee.test:"+env[envHTTPSPort]+"/" {
		t.Errorf("the home page over HTTP: %+v", got)
	}
	if code, output := launch(t, env, "health").finish(); code != 0 {
		t.Errorf("health: exit code %d, output %q", code, output)
	}

	_ = p.Process.Signal(syscall.SIGTERM)
	code, output := p.finish()
	if written, _ := os.ReadDir(p.Dir); code != 0 || output != "" || len(written) > 0 {
		t.Errorf("exit code %d, output %q, wrote %v outside the data directory", code, output, written)
	}
}
