package main

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

const (
	// patience bounds a wait for something that should happen at once.
	patience = 20 * time.Second
	// envRunMain makes the test binary run as the gateway.
	envRunMain = "DEWEE_TEST_RUN_GATEWAY"
)

func TestMain(m *testing.M) {
	if os.Getenv(envRunMain) != "" {
		main()
		return
	}
	m.Run()
}

// A process is the gateway, in an empty folder with only the given variables.
type process struct {
	*exec.Cmd
	stdin  io.Closer
	output bytes.Buffer
}

func launch(t *testing.T, env variables, args ...string) *process {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	p := &process{Cmd: exec.CommandContext(ctx, self, args...)}
	p.Dir, p.Env = t.TempDir(), []string{envRunMain + "=1"}
	for name, value := range env {
		p.Env = append(p.Env, name+"="+value)
	}
	p.Stdout, p.Stderr = &p.output, &p.output
	if p.stdin, err = p.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = p.Wait()
	})
	return p
}

// finish waits for the process to end.
func (p *process) finish() (exitCode int, output string) {
	_ = p.Wait()
	return p.ProcessState.ExitCode(), p.output.String()
}

// startGateway serves plain HTTP on a free port, which it adds to env.
func startGateway(t *testing.T, env variables) (p *process, address string) {
	t.Helper()
	address = "127.0.0.1:" + freePort(t)
	env[envListen] = address
	p = launch(t, env)
	// Wait for a response. A successful dial is not enough, since checkFree listens briefly before Caddy does.
	eventually(t, "the gateway answers", func() bool { return get(plain(), "http://"+address+"/unrouted").err == nil })
	return p, address
}

// startRuntime starts a fake runtime on a Unix socket and returns its address. The socket's name
// has characters that must be escaped in a Caddyfile.
func startRuntime(t *testing.T, handle http.HandlerFunc) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "gw") //nolint:usetesting // t.TempDir is too long for a socket on macOS
	if err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(dir, "a \"b` #{$HOME} {env.HOME}.sock")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handle}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() {
		server.Close()
		os.RemoveAll(dir)
	})
	return "unix/" + socket
}

func tellCaller(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, r.Header.Get("X-Forwarded-For"))
}

// freePort returns a port on which nothing listens. It keeps one connection to the port open, which
// stops the system from giving the port to another listener.
func freePort(t *testing.T) string {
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
	_, port, _ := net.SplitHostPort(l.Addr().String())
	return port
}

func accepts(address string) bool {
	conn, err := net.Dial("tcp", address)
	return err == nil && conn.Close() == nil
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + what)
		}
	}
}

// An answer is a complete HTTP response, or the error of a failed request.
type answer struct {
	status   int
	protocol string
	location string
	body     string
	err      error
}

// get follows no redirect. It sends headers given as name, value, name, value.
func get(transport *http.Transport, url string, headers ...string) answer {
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return answer{err: err}
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return answer{err: err}
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	return answer{reply.StatusCode, reply.Proto, reply.Header.Get("Location"), string(body), err}
}

func plain() *http.Transport { return new(http.Transport) }
