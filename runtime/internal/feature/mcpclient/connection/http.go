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
	// linesPerSecond paces an event stream, so that a flood costs little. A result
	// is one line however large it is.
	linesPerSecond = 20_000
	// A server has no reason to ask us more than a ping now and then.
	requestsPerSecond, requestBurst = 5, 100
)

// quiet takes what mcp-go would log, at a rate that the server would decide.
var quiet = slog.New(slog.DiscardHandler)

func (c *Conn) openHTTP() (transport.Interface, error) {
	client := &http.Client{Transport: &carrier{life: c.life, header: c.target.Header, next: c.target.HTTP(), refusal: &c.refusal}}
	if c.target.SSE {
		stream, err := transport.NewSSE(c.target.URL, transport.WithHTTPClient(client), transport.WithSSELogger(quiet),
			transport.WithMaxMessageBytes(MaxMessageBytes), transport.WithResponseTimeout(24*time.Hour)) // each call has its own deadline
		if err != nil {
			return nil, err
		}
		stream.SetConnectionLostHandler(func(err error) { c.end(c.target.explain("ended its event stream", err)) })
		return stream, nil
	}
	streamable, err := transport.NewStreamableHTTP(c.target.URL, transport.WithHTTPBasicClient(client), transport.WithHTTPLogger(quiet),
		transport.WithHTTPMaxMessageBytes(MaxMessageBytes),
		transport.WithContinuousListening(),                                //nolint:staticcheck // older servers announce changes only this way
		transport.WithContinuousListeningBackoff(time.Second, time.Minute)) //nolint:staticcheck // likewise
	if err != nil {
		return nil, err
	}
	streamable.SetRequestHandler(c.answerer())
	// Seeing the whole transport, mcp-go would give up the 2026 protocol for the sake of listening.
	return struct{ transport.HTTPConnection }{streamable}, nil
}

// answerer answers a server's own requests. Each gets a goroutine, so a flood ends the connection.
func (c *Conn) answerer() transport.RequestHandler {
	allowance := rate.NewLimiter(requestsPerSecond, requestBurst)
	return func(_ context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
		switch {
		case !allowance.Allow():
			c.end(c.target.nonsense("sent a flood of requests"))
			return nil, nil
		case request.Method == string(mcp.MethodPing):
			return transport.NewJSONRPCResultResponse(request.ID, []byte("{}")), nil
		}
		return transport.NewJSONRPCErrorResponse(request.ID, mcp.METHOD_NOT_FOUND, "this client only calls tools", nil), nil
	}
}

// receipt is the HTTP status of a request's POST, or 0, which mcp-go does not
// tell. It decides whether the server can have carried the request out.
type receipt struct{ status atomic.Int32 }

type receiptKey struct{}

func withReceipt(ctx context.Context) (context.Context, *receipt) {
	r := new(receipt)
	return context.WithValue(ctx, receiptKey{}, r), r
}

// carrier adds the credentials to every request, which mcp-go does not do for
// the one that ends a session.
type carrier struct {
	life    context.Context
	header  http.Header
	next    http.RoundTripper
	refusal *atomic.Pointer[fault.Error]
}

func (c *carrier) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := *request
	sent.Header = request.Header.Clone()
	for name, values := range c.header {
		if sent.Header[name] == nil {
			sent.Header[name] = values
		}
	}
	response, err := c.next.RoundTrip(&sent)
	if err != nil {
		if known, ok := errors.AsType[*fault.Error](err); ok {
			c.refusal.CompareAndSwap(nil, known)
		}
		return nil, err
	}
	// The first status stands: later POSTs in this context answer the server's requests.
	if r, ok := request.Context().Value(receiptKey{}).(*receipt); ok && request.Method == http.MethodPost {
		r.status.CompareAndSwap(0, int32(response.StatusCode)) //nolint:gosec // three digits
	}
	isStream := strings.HasPrefix(strings.ToLower(response.Header.Get("Content-Type")), "text/event-stream")
	response.Body = &measuredBody{ReadCloser: response.Body, isStream: isStream}
	if isStream {
		response.Body = &paced{ReadCloser: response.Body, life: c.life, lines: rate.NewLimiter(linesPerSecond, linesPerSecond)}
	}
	return response, nil
}

type paced struct {
	io.ReadCloser

	life  context.Context
	lines *rate.Limiter
}

func (p *paced) Read(into []byte) (int, error) {
	n, err := p.ReadCloser.Read(into[:min(len(into), linesPerSecond)])
	if err == nil {
		err = p.lines.WaitN(p.life, bytes.Count(into[:n], []byte("\n")))
	}
	return n, err
}
