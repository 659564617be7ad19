package caddymodule

import (
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
	"golang.org/x/net/http2"
)

func TestRoutedTargetsArriveByteForByte(t *testing.T) {
	gateway, runtime := startPair(t, echo)
	for _, target := range slices.Concat(alwaysRouted, consoleRouted) {
		for _, origin := range []string{"", "http://mcp.example.test", "HTTPS://other.test:8443"} {
			status := roundTrip(t, gateway, "GET "+origin+target).status
			if arrived := runtime.take(); status != http.StatusOK || len(arrived) != 1 || arrived[0].RequestURI != target {
				t.Errorf("%s%s: status %d, arrived %v", origin, target, status, arrived)
			}
		}
	}
}

func TestRefusedRequestsNeverArrive(t *testing.T) {
	runtime := startRecorder(t, echo)
	for name, setup := range map[string]struct {
		site    string
		targets []string
	}{
		"by default":      {"dewee " + runtime.address(), neverRouted},
		"console off":     {"dewee " + runtime.address() + " {\nconsole off\n}", slices.Concat(neverRouted, consoleRouted)},
		"after a rewrite": {"rewrite * /mcp/server\ndewee " + runtime.address(), neverRouted},
	} {
		t.Run(name, func(t *testing.T) {
			gateway := startCaddy(t, setup.site, "")
			for _, target := range setup.targets {
				for _, start := range []string{"GET ", "POST ", "OPTIONS ", "POST http://mcp.example.test"} {
					socket := open(t, gateway, start+target, "Origin: https://app.example.test")
					got := receive(t, socket)
					got.expect(t, http.StatusNotFound, "not_found")
					if got.header.Get("Location") != "" || got.header.Get("Access-Control-Allow-Origin") != "" {
						t.Errorf("%s%s has headers %v", start, target, got.header)
					}
					if len(runtime.take()) != 0 {
						t.Errorf("%s%s reached the runtime", start, target)
					}
					socket.Close()
				}
			}
			if status := roundTrip(t, gateway, "GET /mcp").status; status != http.StatusOK || len(runtime.take()) != 1 {
				t.Errorf("/mcp is not routed: %d", status)
			}
		})
	}
}

func TestRequestHeaders(t *testing.T) {
	gateway, runtime := startPair(t, echo)
	roundTrip(t, gateway, "GET /mcp/server", "Authorization: Bearer key", "Mcp-Method: tools/list", "Accept: a", "Accept: b",
		"Connection: Upgrade, X-Hop, X-Forwarded-For", "X-Hop: 1", "Upgrade: h2c", "Proxy-Authorization: secret",
		"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Host: other.test", "X-Real-IP: 192.0.2.1", "Forwarded: for=192.0.2.1",
		"X-Request-Id: first", "X-Request-Id: second")

	got := runtime.take()[0]
	want := http.Header{
		"Authorization": {"Bearer key"}, "Mcp-Method": {"tools/list"}, "Accept": {"a", "b"}, "X-Forwarded-For": {"127.0.0.1"},
		"X-Request-Id": {"first"},
	}
	if !reflect.DeepEqual(got.Header, want) || got.Host != "mcp.example.test" {
		t.Errorf("the runtime got host %q and %v; want %v", got.Host, got.Header, want)
	}
}

func TestRepliesGainNothing(t *testing.T) {
	gateway, _ := startPair(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		maps.Copy(w.Header(), http.Header{
			"Content-Type": nil, "Www-Authenticate": {"Bearer"}, "Link": {"<a>", "<b>"}, "Keep-Alive": {"timeout=5"},
		})
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = io.WriteString(w, "<html>")
	})
	got := roundTrip(t, gateway, "POST /mcp/server", "Origin: https://app.example.test", "Accept-Encoding: gzip")
	got.header.Del("Date")
	want := http.Header{"Www-Authenticate": {"Bearer"}, "Link": {"<a>", "<b>"}, "Content-Length": {"6"}}
	if got.status != http.StatusUnauthorized || !reflect.DeepEqual(got.header, want) || got.text(t) != "<html>" {
		t.Errorf("got %d %v; want 401 %v", got.status, got.header, want)
	}
}

func clients(t *testing.T) map[string]*http.Client {
	t.Helper()
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	all := map[string]*http.Client{
		"HTTP/1.1": {Timeout: waitTimeout, Transport: &http.Transport{}},
		"HTTP/2":   {Timeout: waitTimeout, Transport: &http.Transport{Protocols: &h2c}},
	}
	for _, client := range all {
		t.Cleanup(client.CloseIdleConnections)
	}
	return all
}

func TestBodiesOfEverySize(t *testing.T) {
	gateway, _ := startPair(t, echo)
	for protocol, client := range clients(t) {
		for _, size := range []int{0, 1, connBufferSize, maxInlineBody, maxInlineBody + 1, 3 << 20} {
			sent := strings.Repeat("0123456789abcdefg", size/17+1)[:size]
			for framing, body := range map[string]io.Reader{
				"declared": strings.NewReader(sent),
				"chunked":  io.MultiReader(strings.NewReader(sent)),
			} {
				reply, err := client.Post("http://"+gateway+"/mcp/server", "text/plain", body)
				if err != nil {
					t.Fatal(err)
				}
				got, err := io.ReadAll(reply.Body)
				reply.Body.Close()
				if err != nil || string(got) != sent {
					t.Errorf("%s, %d bytes %s: got %d bytes back, %v", protocol, size, framing, len(got), err)
				}
			}
		}
	}
}

func TestHeadKeepsItsLength(t *testing.T) {
	gateway, _ := startPair(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	for protocol, client := range clients(t) {
		reply, err := client.Head("http://" + gateway + "/mcp")
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if reply.ContentLength != 5 {
			t.Errorf("%s: length %d; want 5", protocol, reply.ContentLength)
		}
	}
}

func TestHTTP2CannotRewriteTheRequestLine(t *testing.T) {
	gateway, runtime := startPair(t, echo)
	for _, request := range []*http.Request{
		{Method: "GET /mcp/bridge", URL: &url.URL{Opaque: "/mcp"}},
		{Method: http.MethodGet, URL: &url.URL{Opaque: "/mcp?a /mcp/bridge"}},
	} {
		if status := askHTTP2(t, gateway, request); status < 400 || len(runtime.take()) != 0 {
			t.Errorf("%s %s: status %d, or it reached the runtime", request.Method, request.URL, status)
		}
	}
}

// askHTTP2 uses the low-level HTTP/2 client, which does not validate the request's method.
func askHTTP2(t *testing.T, address string, request *http.Request) int {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	client, err := new(http2.Transport).NewClientConn(socket) //nolint:staticcheck // a client that does not check methods is the point
	if err != nil {
		t.Fatal(err)
	}
	request.Host, request.URL.Scheme = address, "http"
	reply, err := client.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	return reply.StatusCode
}
