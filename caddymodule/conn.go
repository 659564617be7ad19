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

// Each connection has two buffers. A subscription gets small ones, because thousands may stay open.
const (
	connBufferSize         = 4 << 10
	subscriptionBufferSize = 256
)

// halfCloseGrace is how long a call may continue after its client has closed its sending side.
const halfCloseGrace = 500 * time.Millisecond

// A large response of known length is copied through a larger buffer, to save system calls.
type largeBuffer [16 << 10]byte

var largeBuffers = sync.Pool{New: func() any { return new(largeBuffer) }}

// A conn is an HTTP/1.1 connection to a runtime. It carries one call at a time.
type conn struct {
	socket    net.Conn
	upstream  *upstream
	reader    *bufio.Reader // reads through conn.Read
	copyBuf   []byte
	idleSince time.Time

	// The state of the current call.
	stopWatch func() bool         // stops the call's context from closing the socket
	client    http.ResponseWriter // set while a body is being copied
	flushed   bool                // part of the response has been sent to the client
	streaming atomic.Bool         // the response is an event stream
	reusable  bool                // the request and the response were both transferred in full
}

func newConn(socket net.Conn, upstream *upstream) *conn {
	c := &conn{socket: socket, upstream: upstream}
	c.resizeBuffers(connBufferSize)
	return c
}

// resizeBuffers reallocates the buffers if their size differs. They are empty between responses.
func (c *conn) resizeBuffers(size int) {
	if len(c.copyBuf) != size {
		c.reader, c.copyBuf = bufio.NewReaderSize(c, size), make([]byte, size)
	}
}

// begin starts a call. If ctx ends before release, the socket is closed, which is how the runtime
// learns that the client has disconnected.
func (c *conn) begin(ctx context.Context) { c.beginWith(ctx, c.close) }

func (c *conn) beginWith(ctx context.Context, onCancel func()) {
	c.flushed, c.reusable = false, false
	c.streaming.Store(false)
	c.stopWatch = context.AfterFunc(ctx, onCancel)
}

// closeUnlessHalfClosed delays the close so that a quick response can still get through. Over
// HTTP/1, a client that closed only its sending side looks the same as one that disconnected.
func (c *conn) closeUnlessHalfClosed() {
	if !c.streaming.Load() {
		time.Sleep(halfCloseGrace)
	}
	c.close()
}

// release ends the call. It returns the connection to the pool if that is safe, or else closes it.
func (c *conn) release() {
	if c.stopWatch() && c.reusable && c.reader.Buffered() == 0 {
		c.upstream.putIdle(c)
		return
	}
	c.close()
}

func (c *conn) close() { _ = c.socket.Close() }

// Read flushes the client's response before it blocks on the runtime. Data is therefore never
// delayed, and a response that arrived in one piece still goes out in one write.
func (c *conn) Read(p []byte) (int, error) {
	if c.client != nil {
		c.flushed = true
		if err := http.NewResponseController(c.client).Flush(); err != nil {
			return 0, err
		}
	}
	return c.socket.Read(p)
}

// readResponse returns the final response to out, skipping any 1xx responses.
func (c *conn) readResponse(out *http.Request) (*http.Response, error) {
	if isSubscription(out) {
		c.resizeBuffers(subscriptionBufferSize)
	} else {
		c.resizeBuffers(connBufferSize)
	}
	for {
		resp, err := http.ReadResponse(c.reader, out)
		if err != nil || resp.StatusCode >= http.StatusOK {
			return resp, err
		}
	}
}

// copyBody copies the response body to the client. It avoids io.Copy, whose ReadFrom shortcut would
// send every response's headers in a separate write.
func (c *conn) copyBody(w http.ResponseWriter, resp *http.Response) error {
	copyBuf := c.copyBuf
	if resp.ContentLength > connBufferSize {
		large := largeBuffers.Get().(*largeBuffer)
		defer largeBuffers.Put(large)
		copyBuf = large[:]
	}
	c.streaming.Store(resp.ContentLength < 0 && resp.Header.Get("Content-Type") == "text/event-stream")
	c.client = w
	defer func() { c.client = nil }()
	for {
		n, readErr := resp.Body.Read(copyBuf)
		if n > 0 {
			if _, err := w.Write(copyBuf[:n]); err != nil {
				return err
			}
		}
		switch {
		case readErr == nil:
		case !errors.Is(readErr, io.EOF):
			return readErr
		case c.flushed && n == 0:
			// Flushing renews Caddy's write deadline. If the deadline had passed during a long
			// silence, the chunk that ends the stream could not be written.
			return http.NewResponseController(w).Flush()
		default:
			return nil
		}
	}
}
