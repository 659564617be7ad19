package app

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// These tests run the real server on synctest's clock, where an hour takes no time.

// pipes is an in-memory listener. Its connections follow synctest's clock, which real sockets do not.
type pipes struct {
	dialled chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.dialled:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error { p.once.Do(func() { close(p.closed) }); return nil }
func (*pipes) Addr() net.Addr { return &net.UnixAddr{Net: "pipe"} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	p.dialled <- server
	return client, nil
}

// caller is a client with the server token, for a runtime that runs until the test ends.
type caller struct {
	t      *testing.T
	client *http.Client
}

const serverToken = "a-server-token-of-at-least-32-characters"

func serve(t *testing.T, limits func(*config.PublicMCP), tools ...*tool.Tool) caller {
	settings := testSettings(t)
	settings.Public.Enabled, settings.ServerToken, settings.ServerTenant = true, serverToken, access.Default
	limits(&settings.Public)
	runtime := openApp(t, settings, Options{Tools: tools})

	listener := &pipes{dialled: make(chan net.Conn), closed: make(chan struct{})}
	client := &http.Client{Transport: &http.Transport{DialContext: listener.dial}}
	stopped := make(chan error)
	go func() { stopped <- runtime.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		client.CloseIdleConnections()
		assert.NoError(t, <-stopped)
	})
	return caller{t, client}
}

// open sends a request whose params begin with these fields.
func (c caller) open(method, name, fields, accept string) (status int, body io.Reader) {
	c.t.Helper()
	const version = "2026-07-28"
	message := `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + fields +
		`"_meta":{"io.modelcontextprotocol/protocolVersion":"` + version + `","io.modelcontextprotocol/clientCapabilities":{}}}}`
	request := assert.Must(http.NewRequestWithContext(c.t.Context(), http.MethodPost, "http://localhost"+mcpserver.Path, strings.NewReader(message)))
	request.Header = http.Header{
		"Authorization": {"Bearer " + serverToken}, "Content-Type": {"application/json"}, "Accept": {accept},
		"Mcp-Protocol-Version": {version}, "Mcp-Method": {method},
	}
	if name != "" {
		request.Header.Set("Mcp-Name", name)
	}
	response, err := c.client.Do(request)
	assert.NoError(c.t, err)
	c.t.Cleanup(func() { response.Body.Close() })
	return response.StatusCode, response.Body
}

const (
	onlyJSON     = "application/json"
	jsonOrEvents = "application/json, text/event-stream"
)

func TestASubscriptionOutlivesEveryTimeout(t *testing.T) {
	// The gateway's tests check that its timeouts are longer than this.
	const longestSilence = 30 * time.Second
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, func(*config.PublicMCP) {})
		status, body := c.open("subscriptions/listen", "", `"notifications":{"resourcesListChanged":true},`, jsonOrEvents)
		assert.Equal(t, "status", status, http.StatusOK)
		lines := bufio.NewScanner(body)
		for start, last := time.Now(), time.Now(); time.Since(start) < time.Hour; last = time.Now() {
			if !lines.Scan() {
				t.Fatalf("the stream ended after %v: %v", time.Since(start), lines.Err())
			}
			if silence := time.Since(last); silence > longestSilence {
				t.Fatalf("the stream was silent for %v", silence)
			}
		}
	})
}

func TestACallMayTakeAllOfALongDeadline(t *testing.T) {
	const deadline = 20 * time.Minute
	type answer struct {
		Text string `json:"text"`
	}
	slow := tool.New(tool.Spec{Name: "slow", ReadOnly: true, Exposure: tool.Exposure{tool.Public: access.ToolsRead}},
		func(ctx context.Context, _ *tool.Call, _ struct{}) (answer, error) {
			select {
			case <-time.After(deadline - time.Second):
				return answer{"at last"}, nil
			case <-ctx.Done():
				return answer{}, ctx.Err()
			}
		})
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, func(limits *config.PublicMCP) { limits.ToolCallTimeoutSeconds = int(deadline.Seconds()) }, slow)
		for _, accept := range []string{onlyJSON, jsonOrEvents} {
			_, body := c.open("tools/call", "slow", `"name":"slow","arguments":{},`, accept)
			whole, err := io.ReadAll(body)
			assert.NoError(t, err)
			assert.Contains(t, string(whole), "at last")
		}
	})
}

// At one request a minute, 11 idle minutes refill only 11 requests. A full burst of 20 therefore
// shows that the runtime dropped the credential's rate limiter.
func TestAServingRuntimeForgetsIdleCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := serve(t, func(limits *config.PublicMCP) { limits.RequestsPerMinute = 1 })
		servedAfter := func(idle time.Duration) (served int) {
			time.Sleep(idle)
			for range 30 {
				if status, _ := c.open("tools/list", "", "", onlyJSON); status == http.StatusOK {
					served++
				}
			}
			return served
		}
		assert.Equal(t, "served at first", servedAfter(0), 20)
		assert.Equal(t, "served after 9 idle minutes", servedAfter(9*time.Minute+time.Second), 9)
		assert.Equal(t, "served after 11 idle minutes", servedAfter(11*time.Minute), 20)
	})
}
