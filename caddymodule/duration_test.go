package caddymodule

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
)

// A pipeSocket follows synctest's clock, which a real socket does not. It gives isAlive the
// descriptor of an open file with nothing to read.
type pipeSocket struct {
	net.Conn

	silent *os.File
}

func (s pipeSocket) SyscallConn() (syscall.RawConn, error) { return s.silent.SyscallConn() }

func TestTheHandlerPutsNoLimitOnAReply(t *testing.T) {
	silent, unused, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	defer unused.Close()

	for _, method := range []string{"tools/call", "subscriptions/listen"} {
		synctest.Test(t, func(t *testing.T) {
			ours, runtime := net.Pipe()
			go func() {
				defer runtime.Close()
				_, _ = http.ReadRequest(bufio.NewReader(runtime))
				for _, part := range []string{"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n", "data: one\n\n", "data: two\n\n"} {
					select {
					case <-time.After(time.Hour):
						_, _ = io.WriteString(runtime, part)
					case <-t.Context().Done():
					}
				}
			}()
			h := Handler{log: zap.NewNop(), subscriptions: newSubscriptions(caddy.Context{Context: t.Context()})}
			h.runtimes = newBalancer(t.Context(), []Address{{}}, h.log)
			pool := (*h.runtimes.upstreams.Load())[0]
			pool.putIdle(newConn(pipeSocket{ours, silent}, pool))

			r := httptest.NewRequest(http.MethodPost, "/mcp/server", nil)
			r.Header.Set("Mcp-Method", method)
			w := httptest.NewRecorder()
			err := h.ServeHTTP(w, r.WithContext(context.WithValue(t.Context(), caddyhttp.OriginalRequestCtxKey, *r)), nil)
			if err != nil || w.Body.String() != "data: one\n\ndata: two\n\n" {
				t.Errorf("%s: got %d %q, %v", method, w.Code, w.Body, err)
			}
		})
	}
}
