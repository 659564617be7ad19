package egress_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// public stands for any address on the Internet. No test connects to it.
const public = "93.184.216.34"

// A network is a resolver and a dialer that reach nothing real: whichever address
// is dialled, the connection goes to the test's own server.
type network struct {
	server *httptest.Server

	mu      sync.Mutex
	names   map[string][]string
	down    []string // addresses that refuse a connection
	dialled []string
}

func newNetwork(t *testing.T, handler http.HandlerFunc) *network {
	n := &network{server: httptest.NewServer(handler), names: map[string][]string{}}
	t.Cleanup(n.server.Close)
	n.point("public.test", public)
	n.point("other.test", "151.101.1.1")
	n.point("private.test", "10.0.0.7")
	return n
}

func (n *network) guard(t *testing.T, allowed ...string) *egress.Guard {
	guard := egress.New(egress.Options{AllowedHosts: allowed, Resolver: n, Dial: n.dial})
	t.Cleanup(guard.CloseIdleConnections)
	return guard
}

func (n *network) point(name string, addresses ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.names[name] = addresses
}

func (n *network) LookupNetIP(_ context.Context, _, host string) (found []netip.Addr, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, address := range n.names[host] {
		found = append(found, netip.MustParseAddr(address))
	}
	if len(found) == 0 {
		return nil, &net.DNSError{Name: host, Err: "no such host", Server: "10.0.0.53:53", IsNotFound: true}
	}
	return found, nil
}

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	n.dialled = append(n.dialled, address)
	down := slices.Contains(n.down, address)
	n.mu.Unlock()
	if down {
		return nil, errors.New("connection refused")
	}
	return new(net.Dialer).DialContext(ctx, "tcp", n.server.Listener.Addr().String())
}

// wantDialled checks what has been dialled since it was last called.
func (n *network) wantDialled(t *testing.T, want ...string) {
	t.Helper()
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.dialled, want) {
		t.Errorf("dialled %v, want %v", n.dialled, want)
	}
	n.dialled = nil
}

func answerOK(http.ResponseWriter, *http.Request) {}

// get fetches a URL on a new connection.
func get(guard *egress.Guard, url string) error {
	defer guard.CloseIdleConnections()
	response, err := guard.Client(time.Minute, 1<<20).Get(url)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// codeOf returns a fault.Error's code, "" for nil, and "other" for any other error.
func codeOf(err error) string {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.Code
	} else if err != nil {
		return "other"
	}
	return ""
}
