package cli

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func gatewayOn(listener net.Listener) *gateway {
	g := new(gateway)
	g.host, g.port, _ = net.SplitHostPort(listener.Addr().String())
	return g
}

func TestAnOpenPortIsNotYetTheGateway(t *testing.T) {
	listener := assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	ctx, giveUp := context.WithCancel(t.Context())
	go func() {
		defer giveUp()
		for range 2 {
			if conn, err := listener.Accept(); err == nil {
				conn.Close()
			}
		}
	}()
	if gatewayOn(listener).waitReady(ctx) == nil {
		t.Error("a port that never answered was taken for the gateway")
	}
}

func TestTheGatewayIsAwaitedWithOrWithoutTLS(t *testing.T) {
	for _, q := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := q(http.NotFoundHandler())
		assert.NoError(t, gatewayOn(server.Listener).waitReady(t.Context()))
		server.Close()
	}
}
