package db

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// outageTimeout caps a connection's own timeout while the whole server seems unresponsive.
const outageTimeout = 5 * time.Second

// timeoutDialer makes connections that time out when the server sends nothing. A context cannot do
// that, because the driver handles cancellation by sending a request to the same unresponsive server.
type timeoutDialer struct {
	timeout time.Duration
	// unresponsive distinguishes a dead server from a slow statement. It is set when any connection
	// times out, and cleared when any connection hears from the server.
	unresponsive *atomic.Bool
	// mayBeQueued is set behind a pooler. While it returns true, a read may wait for the longer of
	// timeout and connectionWait.
	mayBeQueued func() bool
}

func (d timeoutDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, connectTimeout)
}

func (d timeoutDialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, min(timeout, d.timeout))
	if err != nil {
		d.unresponsive.Store(true)
		return nil, err
	}
	return timeoutConn{conn, d}, nil
}

type timeoutConn struct {
	net.Conn
	timeoutDialer
}

func (c timeoutConn) Read(p []byte) (int, error) {
	maxWait, pooled := c.timeout, c.mayBeQueued != nil
	if pooled {
		maxWait = max(maxWait, connectionWait)
	}
	for start, remaining := time.Now(), maxWait; ; {
		if err := c.SetReadDeadline(time.Now().Add(min(remaining, c.timeout, outageTimeout))); err != nil {
			return 0, markSocketError("read", err)
		}
		n, err := c.Conn.Read(p)
		if isTimeout(err) {
			if remaining = maxWait - time.Since(start); remaining > 0 && c.shouldKeepWaiting() {
				continue
			}
			if pooled {
				err = errPoolerTimeout
			}
		}
		c.unresponsive.Store(isTimeout(err))
		return n, markSocketError("read", err)
	}
}

// shouldKeepWaiting reports whether the delay may still be due to a slow statement or a pooler's queue.
func (c timeoutConn) shouldKeepWaiting() bool {
	return !c.unresponsive.Load() && (c.mayBeQueued == nil || c.mayBeQueued())
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

func (c timeoutConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, markSocketError("write", err)
	}
	n, err := c.Conn.Write(p)
	return n, markSocketError("write", err)
}

// markSocketError converts an error to one of the two forms that the driver treats as a broken
// connection. After io.EOF, database/sql retries a read or a BEGIN on another connection, so a
// proxy that closes idle connections fails no request.
func markSocketError(op string, err error) error {
	switch {
	case err == nil:
		return nil
	case isTimeout(err):
		return &net.OpError{Op: op, Net: "postgres", Err: outageError{CodeUnreachable, err}}
	default:
		return io.EOF
	}
}
