package connection

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// probeTimeout is how long an old server may ignore server/discover.
	probeTimeout = 5 * time.Second
	// startTimeout is the least time that a process gets to start: it may be installing itself.
	startTimeout = time.Minute
	// exitWait lets the end of a process explain the failure that it caused.
	exitWait = time.Second

	maxCallsAtOnce = 64
	// firstRequestID leaves the ids below it to the handshake.
	firstRequestID = 100
)

// Conn is an open connection. It is safe for concurrent use. mcp-go carries the
// messages and makes the handshake; results are kept as the server wrote them,
// since mcp-go's types would round numbers and drop what they do not know.
type Conn struct {
	target *Target
	self   mcp.Implementation
	wire   transport.Interface

	life context.Context // its cause is why the connection ended
	end  context.CancelCauseFunc
	work sync.WaitGroup

	version      string
	capabilities mcp.ServerCapabilities
	meta         map[string]any // nil before the 2026 protocol

	lastID   atomic.Int64
	turns    chan struct{}
	timeouts atomic.Int32 // in a row
	spent    atomic.Bool  // calls under way may finish, but the next needs a new connection

	refusal atomic.Pointer[fault.Error] // the first from the guard or from OAuth
	// lastFailure is why the latest request failed, or nil if it did not.
	lastFailure atomic.Pointer[fault.Error]

	tools toolList
}

// dial connects. The connection lasts until life ends, or its server does.
func dial(life context.Context, target *Target, self mcp.Implementation) (*Conn, error) {
	patient := *target
	if target.Spawn != nil {
		patient.Timeout = max(target.Timeout, startTimeout)
	}
	ctx, cancel := patient.WithTimeout(life)
	defer cancel()

	for version := ""; ; version = mcp.LATEST_LEGACY_PROTOCOL_VERSION {
		c := &Conn{target: target, self: self, turns: make(chan struct{}, maxCallsAtOnce), tools: newToolList()}
		c.life, c.end = context.WithCancelCause(life)
		c.lastID.Store(firstRequestID)
		err := c.open(ctx, version)
		if err == nil {
			c.work.Go(c.followChanges)
			c.work.Go(c.subscribe)
			return c, nil
		}
		// Some old servers hang up on any first message but initialize.
		tryOlder := c.life.Err() != nil || errors.Is(err, errOlder)
		c.close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if !tryOlder || version != "" {
			return nil, err
		}
	}
}

// errOlder asks for a new HTTP transport: one that has had an answer to the probe never listens for announcements.
var errOlder = errors.New("the server speaks only older versions")

func (c *Conn) open(ctx context.Context, version string) (err error) {
	// The context that starts a transport owns it, so the deadline reaches it this way.
	defer context.AfterFunc(ctx, func() { c.end(context.Cause(ctx)) })()
	if err := c.start(); err != nil {
		if c.life.Err() != nil {
			return context.Cause(c.life)
		}
		return c.target.explain("cannot be reached", err)
	}
	watched, receipt := withReceipt(ctx)
	greeting, err := c.greet(watched, version)
	switch refusal := c.refusal.Load(); {
	case err == nil:
	case errors.Is(err, errOlder):
		return err
	case refusal != nil:
		return c.target.explain("", refusal) // mcp-go takes a probe that needs a sign-in for the sign of an old server
	case errors.Is(err, transport.ErrLegacySSEServer):
		return c.target.fail(fault.KindUnavailable, CodeUnavailable,
			"refused the handshake with HTTP %d; check the URL and the credentials, and whether its transport is sse", receipt.status.Load())
	default:
		return c.failure(ctx, "cannot be reached", err)
	}
	c.version, c.capabilities = greeting.ProtocolVersion, greeting.Capabilities
	if mcp.IsModernProtocol(c.version) {
		c.meta = map[string]any{mcp.MetaKeyProtocolVersion: c.version, mcp.MetaKeyClientInfo: c.self, mcp.MetaKeyClientCapabilities: struct{}{}}
	}
	return nil
}

// greet agrees on a version of the protocol: the given one, or else the latest that the server has.
func (c *Conn) greet(ctx context.Context, version string) (*mcp.InitializeResult, error) {
	patience := probeTimeout
	if c.target.Spawn == nil && !c.target.SSE {
		patience = max(patience, c.target.Timeout/2) // a POST is rarely ignored, and often meets a cold start
	}
	session, began := client.NewClient(c.wire, client.WithDiscoverTimeout(patience)), time.Now()
	request := mcp.InitializeRequest{Params: mcp.InitializeParams{ProtocolVersion: version, ClientInfo: c.self}}
	greeting, err := session.Initialize(ctx, request)
	switch _, broken := errors.AsType[*transport.Error](err); {
	case err == nil, broken, version != "":
		return greeting, err
	case time.Since(began) >= patience:
		// A slow start outlasted the probe, and is over by now.
	case c.target.Spawn == nil:
		return nil, errOlder
	default:
		request.Params.ProtocolVersion = mcp.LATEST_LEGACY_PROTOCOL_VERSION
	}
	return session.Initialize(ctx, request)
}

func (c *Conn) start() (err error) {
	var child Child
	if c.target.Spawn == nil {
		c.wire, err = c.openHTTP()
	} else if child, err = c.target.Spawn(); err == nil {
		c.wire = child
	}
	if err != nil {
		return err
	}
	c.wire.SetNotificationHandler(c.notified)
	if err := c.wire.Start(c.life); err != nil || child == nil {
		return err
	}
	c.work.Go(func() {
		select {
		case <-child.Done():
			c.end(c.target.explain("stopped", child.Err()))
		case <-c.life.Done():
		}
	})
	return nil
}

// close ends the connection, and returns when nothing of it is left.
func (c *Conn) close() {
	c.end(c.target.fail(fault.KindUnavailable, CodeUnavailable, "was disconnected"))
	if c.wire != nil {
		c.wire.Close()
	}
	c.work.Wait()
}

// failure gives the best cause that is known for a transport's error.
func (c *Conn) failure(ctx context.Context, doing string, err error) error {
	if c.target.Spawn != nil {
		select {
		case <-c.life.Done():
		case <-ctx.Done():
		case <-time.After(exitWait):
		}
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.life.Err() != nil:
		return context.Cause(c.life)
	}
	return c.target.explain(doing, err)
}

// Version is the version of the protocol in use.
func (c *Conn) Version() string { return c.version }

func (c *Conn) usable() bool { return c.life.Err() == nil && !c.spent.Load() }
