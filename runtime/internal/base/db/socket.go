package db

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

// outageSilence replaces a connection's own limit while the whole server seems silent.
const outageSilence = 5 * time.Second

// impatientDialer makes connections that give up on a silent server. A context
// cannot do that: the driver answers it by asking that same server to cancel.
type impatientDialer struct {
	silence time.Duration
	// serverSilent tells a silent server from a slow statement. It is set when any
	// connection gives up, and cleared when any hears from the server.
	serverSilent *atomic.Bool
	// poolerQueues is set behind a pooler. While it says so, a read waits, for connectionWait at least.
	poolerQueues func() bool
}

func (d impatientDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, connectTimeout)
}

func (d impatientDialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, min(timeout, d.silence))
	if err != nil {
		d.serverSilent.Store(true)
		return nil, err
	}
	return impatientConn{conn, d}, nil
}

type impatientConn struct {
	net.Conn
	impatientDialer
}

func (c impatientConn) Read(p []byte) (int, error) {
	patience, pooled := c.silence, c.poolerQueues != nil
	if pooled {
		patience = max(patience, connectionWait)
	}
	for began, left := time.Now(), patience; ; {
		if err := c.SetReadDeadline(time.Now().Add(min(left, c.silence, outageSilence))); err != nil {
			return 0, markSocketError("read", err)
		}
		n, err := c.Conn.Read(p)
		if isTimeout(err) {
			if left = patience - time.Since(began); left > 0 && c.mayAnswer() {
				continue
			}
			if pooled {
				err = errPoolerTimeout
			}
		}
		c.serverSilent.Store(isTimeout(err))
		return n, markSocketError("read", err)
	}
}

// mayAnswer reports whether a silence may still be a slow statement's, or a queue's.
func (c impatientConn) mayAnswer() bool {
	return !c.serverSilent.Load() && (c.poolerQueues == nil || c.poolerQueues())
}

func isTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, markSocketError("write", err)
	}
	n, err := c.Conn.Write(p)
	return n, markSocketError("write", err)
}

// markSocketError makes an error known as the database's, in the two forms that
// the driver takes for a broken connection. After io.EOF, database/sql repeats a read
// or a BEGIN on another connection, so a proxy that cuts idle ones fails no request.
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
