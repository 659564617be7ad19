package caddymodule

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// Every open event stream holds two buffers, and subscriptions stay open by the thousand.
const (
	connBufferSize         = 4 << 10
	subscriptionBufferSize = 256
)

// halfCloseGrace is how long a call goes on after its caller has stopped sending.
const halfCloseGrace = 500 * time.Millisecond

// A long reply of known length borrows a larger buffer, to pass in fewer system calls.
type longBuffer [16 << 10]byte

var longBuffers = sync.Pool{New: func() any { return new(longBuffer) }}

// A conn is an HTTP/1.1 connection to a runtime. It carries one call at a time.
type conn struct {
	socket    net.Conn
	home      *upstream
	reader    *bufio.Reader // reads through conn.Read
	scratch   []byte
	idleSince time.Time

	// The state of the current call.
	detach    func() bool         // stops the call's context from closing the socket
	caller    http.ResponseWriter // set while a body is being copied
	flushed   bool                // the caller has been sent part of the reply
	streaming atomic.Bool         // the reply is an event stream
	reusable  bool                // the request and the reply both went through whole
}

func newConn(socket net.Conn, home *upstream) *conn {
	c := &conn{socket: socket, home: home}
	c.resize(connBufferSize)
	return c
}

// resize replaces the buffers, which are empty between replies, if they have another size.
func (c *conn) resize(size int) {
	if len(c.scratch) != size {
		c.reader, c.scratch = bufio.NewReaderSize(c, size), make([]byte, size)
	}
}

// begin starts a call. If ctx ends first the socket closes, which is how the
// runtime learns that the caller has left.
func (c *conn) begin(ctx context.Context) { c.beginWith(ctx, c.close) }

func (c *conn) beginWith(ctx context.Context, abandon func()) {
	c.flushed, c.reusable = false, false
	c.streaming.Store(false)
	c.detach = context.AfterFunc(ctx, abandon)
}

// closeUnlessHalfClosed gives a quick answer time to pass. Over HTTP/1, a caller
// who has only closed its sending side looks the same as one who has left.
func (c *conn) closeUnlessHalfClosed() {
	if !c.streaming.Load() {
		time.Sleep(halfCloseGrace)
	}
	c.close()
}

// release ends the call, and keeps the connection for another if that is safe.
func (c *conn) release() {
	if c.detach() && c.reusable && c.reader.Buffered() == 0 {
		c.home.keep(c)
		return
	}
	c.close()
}

func (c *conn) close() { _ = c.socket.Close() }

// Read flushes to the caller before it waits for the runtime. So nothing is
// ever held back, and yet a reply that came in one piece leaves in one write.
func (c *conn) Read(p []byte) (int, error) {
	if c.caller != nil {
		c.flushed = true
		if err := http.NewResponseController(c.caller).Flush(); err != nil {
			return 0, err
		}
	}
	return c.socket.Read(p)
}

// readReply returns the final reply to out, passing over informational ones.
func (c *conn) readReply(out *http.Request) (*http.Response, error) {
	if isSubscription(out) {
		c.resize(subscriptionBufferSize)
	} else {
		c.resize(connBufferSize)
	}
	for {
		reply, err := http.ReadResponse(c.reader, out)
		if err != nil || reply.StatusCode >= http.StatusOK {
			return reply, err
		}
	}
}

// copyBody is not io.Copy, whose ReadFrom shortcut would flush every reply's
// headers in a write of their own.
func (c *conn) copyBody(w http.ResponseWriter, reply *http.Response) error {
	scratch := c.scratch
	if reply.ContentLength > connBufferSize {
		borrowed := longBuffers.Get().(*longBuffer)
		defer longBuffers.Put(borrowed)
		scratch = borrowed[:]
	}
	c.streaming.Store(reply.ContentLength < 0 && reply.Header.Get("Content-Type") == "text/event-stream")
	c.caller = w
	defer func() { c.caller = nil }()
	for {
		n, readErr := reply.Body.Read(scratch)
		if n > 0 {
			if _, err := w.Write(scratch[:n]); err != nil {
				return err
			}
		}
		switch {
		case readErr == nil:
		case !errors.Is(readErr, io.EOF):
			return readErr
		case c.flushed && n == 0:
			// This renews Caddy's write deadline. If it ran out during a long
			// silence, the mark that ends the stream could not be written.
			return http.NewResponseController(w).Flush()
		default:
			return nil
		}
	}
}
