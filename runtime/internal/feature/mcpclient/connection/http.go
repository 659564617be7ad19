package connection

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"golang.org/x/time/rate"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// linesPerSecond limits how fast an event stream is read, so that a flood costs little CPU.
	// Large results are not slowed down, because a result is a single line.
	linesPerSecond = 20_000
	// The rate limit on requests from the server, which needs no more than an occasional ping.
	requestsPerSecond, requestBurst = 5, 100
)

// discardLogger silences mcp-go, because a server could otherwise flood the log.
var discardLogger = slog.New(slog.DiscardHandler)

func (c *Conn) openHTTP() (transport.Interface, error) {
	client := &http.Client{Transport: &roundTripper{conn: c, next: c.target.HTTP()}}
	if c.target.SSE {
		stream, err := transport.NewSSE(c.target.URL, transport.WithHTTPClient(client), transport.WithSSELogger(discardLogger),
			transport.WithMaxMessageBytes(MaxMessageBytes), transport.WithResponseTimeout(24*time.Hour)) // each call has its own deadline
		if err != nil {
			return nil, err
		}
		stream.SetConnectionLostHandler(func(err error) { c.cancel(c.target.toFault("ended its event stream", err)) })
		return stream, nil
	}
	streamable, err := transport.NewStreamableHTTP(c.target.URL, transport.WithHTTPBasicClient(client), transport.WithHTTPLogger(discardLogger),
		transport.WithHTTPMaxMessageBytes(MaxMessageBytes),
		transport.WithContinuousListening(),                                //nolint:staticcheck // legacy servers notify only this way
		transport.WithContinuousListeningBackoff(time.Second, time.Minute)) //nolint:staticcheck // likewise
	if err != nil {
		return nil, err
	}
	streamable.SetRequestHandler(c.requestHandler())
	// Hide the concrete type. If mcp-go sees that it listens continuously, it skips the 2026 protocol.
	return struct{ transport.HTTPConnection }{streamable}, nil
}

// requestHandler handles requests from the server. Each costs a goroutine, so a flood closes the connection.
func (c *Conn) requestHandler() transport.RequestHandler {
	limiter := rate.NewLimiter(requestsPerSecond, requestBurst)
	return func(_ context.Context, req transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		switch {
		case !limiter.Allow():
			c.cancel(c.target.protocolError("sent a flood of requests"))
			return nil, nil
		case req.Method == string(mcp.MethodPing):
			return transport.NewJSONRPCResultResponse(req.ID, []byte("{}")), nil
		}
		return transport.NewJSONRPCErrorResponse(req.ID, mcp.METHOD_NOT_FOUND, "this client only calls tools", nil), nil
	}
}

type postStatusKey struct{}

// withPostStatus returns a context that captures the HTTP status of a request's POST, or 0 if there is
// no response. mcp-go hides the status, which shows whether the server may have processed the request.
func withPostStatus(ctx context.Context) (context.Context, *atomic.Int32) {
	status := new(atomic.Int32)
	return context.WithValue(ctx, postStatusKey{}, status), status
}

// roundTripper adds the target's headers to every request, and limits every response body. mcp-go's
// own option for headers would leave the credentials off the request that ends a session.
type roundTripper struct {
	conn *Conn
	next http.RoundTripper
}

func (rt *roundTripper) RoundTrip(req *http.Request) (*http.Response, error) {
	clone := *req
	clone.Header = req.Header.Clone()
	for name, values := range rt.conn.target.Header {
		if clone.Header[name] == nil {
			clone.Header[name] = values
		}
	}
	resp, err := rt.next.RoundTrip(&clone)
	if err != nil {
		if f, ok := errors.AsType[*fault.Error](err); ok {
			rt.conn.firstFault.CompareAndSwap(nil, f)
		}
		return nil, err
	}
	// Keep only the first status. Later POSTs with this context are replies to the server's own requests.
	if status, ok := req.Context().Value(postStatusKey{}).(*atomic.Int32); ok && req.Method == http.MethodPost {
		status.CompareAndSwap(0, int32(resp.StatusCode)) //nolint:gosec // three digits
	}
	isStream := strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
	resp.Body = &shapeLimitedBody{ReadCloser: resp.Body, isStream: isStream}
	if isStream {
		resp.Body = &rateLimitedBody{ReadCloser: resp.Body, ctx: rt.conn.ctx, lines: rate.NewLimiter(linesPerSecond, linesPerSecond)}
	}
	return resp, nil
}

type rateLimitedBody struct {
	io.ReadCloser

	ctx   context.Context
	lines *rate.Limiter
}

func (b *rateLimitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), linesPerSecond)])
	if err == nil {
		err = b.lines.WaitN(b.ctx, bytes.Count(p[:n], []byte("\n")))
	}
	return n, err
}
