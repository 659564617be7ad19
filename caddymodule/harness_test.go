package caddymodule

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
)

// waitTimeout bounds a wait for something that should happen at once.
const waitTimeout = 10 * time.Second

func adapt(caddyfile string) ([]byte, error) {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	return config, err
}

// freeAddress returns an address on which nothing listens. It keeps one connection to the port
// open, which stops the system from giving the port to another listener.
func freeAddress(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	caller, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { caller.Close() })
	accepted, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { accepted.Close() })
	return l.Addr().String()
}

// startCaddy runs a site and returns its address. Caddy holds one configuration
// for the whole process, so these tests do not run in parallel.
func startCaddy(t *testing.T, site, serverOptions string) string {
	t.Helper()
	address := freeAddress(t)
	_, port, _ := net.SplitHostPort(address)
	config, err := adapt(fmt.Sprintf(`{
		admin off
		persist_config off
		storage_clean_interval off
		grace_period 1s
		default_bind 127.0.0.1
		log {
			output discard
		}
		servers {
			protocols h1 h2c
			%s
		}
	}
	http://:%s {
		%s
	}`, serverOptions, port, site))
	if err != nil {
		t.Fatal(err)
	}
	if err := caddy.Load(config, true); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = caddy.Stop() })
	return address
}

// A recorder is a fake runtime that records the requests it receives.
type recorder struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func startRecorder(t *testing.T, handle http.HandlerFunc) *recorder {
	t.Helper()
	rec := new(recorder)
	rec.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rec.mu.Lock()
		rec.requests = append(rec.requests, r.Clone(r.Context()))
		rec.mu.Unlock()
		handle(w, r)
	}))
	t.Cleanup(func() {
		rec.CloseClientConnections()
		rec.Close()
	})
	return rec
}

func (rec *recorder) address() string { return rec.Listener.Addr().String() }

// take returns the requests that arrived since it was last called.
func (rec *recorder) take() []*http.Request {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	requests := rec.requests
	rec.requests = nil
	return requests
}

// startPair runs Caddy in front of one recorder.
func startPair(t *testing.T, handle http.HandlerFunc) (gateway string, runtime *recorder) {
	t.Helper()
	runtime = startRecorder(t, handle)
	return startCaddy(t, "dewee "+runtime.address(), ""), runtime
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	_, _ = w.Write(body)
}

// open sends a request line and headers exactly as given.
func open(t *testing.T, address, methodAndTarget string, headers ...string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(waitTimeout))
	lines := append([]string{methodAndTarget + " HTTP/1.1", "Host: mcp.example.test"}, headers...)
	write(t, socket, strings.Join(lines, "\r\n")+"\r\n\r\n")
	return socket
}

func write(t *testing.T, w io.Writer, text string) {
	t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		t.Fatal(err)
	}
}

// A response is an HTTP response whose body has yet to be read.
type response struct {
	status int
	header http.Header
	body   *bufio.Reader
}

func receive(t *testing.T, socket net.Conn) response {
	t.Helper()
	reply, err := http.ReadResponse(bufio.NewReader(socket), nil) //nolint:bodyclose // open closes the socket
	if err != nil {
		t.Fatal(err)
	}
	return response{reply.StatusCode, reply.Header, bufio.NewReader(reply.Body)}
}

func roundTrip(t *testing.T, address, methodAndTarget string, headers ...string) response {
	t.Helper()
	return receive(t, open(t, address, methodAndTarget, headers...))
}

func (a response) text(t *testing.T) string {
	t.Helper()
	body, err := io.ReadAll(a.body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

// expect checks an error response that the gateway itself produced.
func (a response) expect(t *testing.T, status int, code string) {
	t.Helper()
	var body struct{ Error, Code, Source string }
	text := a.text(t)
	err := json.Unmarshal([]byte(text), &body)
	if err != nil || a.status != status || body.Code != code || body.Error == "" || body.Source != "gateway" ||
		a.header.Get("Content-Type") != "application/json" {
		t.Errorf("got %d %v %q; want %d with the JSON code %s, signed by the gateway", a.status, a.header, text, status, code)
	}
	if retry := a.header.Get("Retry-After"); (retry != "") != (status >= 500) {
		t.Errorf("%d has Retry-After %q", status, retry)
	}
}

func await(t *testing.T, event <-chan struct{}, what string) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(waitTimeout):
		t.Fatal("timed out waiting for " + what)
	}
}
