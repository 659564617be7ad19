// Package client calls the /v1 API of one instance. It has one method for each operation,
// and takes and returns the same types as package api, so a renamed field fails to compile.
//
// A request that the server refuses fails with a *fault.Error that has the server's code.
// Redirects are never followed, so the token goes only to the instance that was named.
// A request that the key's own limits refuse is retried for about a minute, unless it
// streams: Backup, Restore and TakeTurn are tried once, and have no timeout.
package client

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/localsocket"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

const defaultTimeout = 3 * time.Minute

// Credentials say who is calling.
type Credentials struct {
	Token  string // an API key or the gateway token
	Tenant string // the workspace that the gateway token acts in; the default one, if empty
}

// A Client calls one instance. It is safe for concurrent use.
type Client struct {
	http        *http.Client
	origin      string
	credentials Credentials
}

// New returns a client for the instance at origin. A nil transport means http.DefaultTransport.
func New(origin string, credentials Credentials, transport http.RoundTripper) *Client {
	return &Client{origin: origin, credentials: credentials, http: &http.Client{
		Transport: transport, Timeout: defaultTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// NewLocal returns a client that connects only through the socket in a data directory.
func NewLocal(dataDir string, credentials Credentials) *Client {
	return New("http://localhost", credentials, &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return localsocket.Dial(ctx, dataDir) },
	})
}

// Close closes the client's idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// WithTimeout returns a copy of c that allows each request this long. Zero means no limit.
func (c *Client) WithTimeout(timeout time.Duration) *Client {
	copied := *c
	copied.http = new(*c.http)
	copied.http.Timeout = timeout
	return &copied
}

// WithLongTimeout returns a copy of c for requests that wait on an external server or a
// model. It allows more than the longest timeout that an external server may be given.
func (c *Client) WithLongTimeout() *Client {
	return c.WithTimeout(mcpclient.MaxTimeoutSec*time.Second + time.Minute)
}
