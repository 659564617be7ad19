package caddymodule

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// drainTimeout is how long the gateway keeps reading an unwanted request body after responding.
const drainTimeout = 2 * time.Second

var (
	errBadBody  = errors.New("the request body is malformed or cut short")
	errSlowBody = errors.New("the request body arrived too slowly")
)

// A requestBody wraps the client's body and records why reading it failed. The error from
// Request.Write does not say whether the client or the runtime was at fault.
type requestBody struct {
	body    io.Reader
	readErr error
}

func (b *requestBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	switch {
	case err == nil, errors.Is(err, io.EOF):
	case errors.Is(err, os.ErrDeadlineExceeded):
		b.readErr = errSlowBody
	default:
		b.readErr = errBadBody
	}
	return n, err
}

// Close leaves the body open for drainBody. The HTTP server closes it.
func (*requestBody) Close() error { return nil }

// bodyReadError returns the error, if any, from reading out's body. Call it after out.Write.
func bodyReadError(out *http.Request) error {
	if body, ok := out.Body.(*requestBody); ok {
		return body.readErr
	}
	return nil
}

// An upload sends a large or chunked request in the background, so that an early response from the
// runtime, such as 401 or 413, reaches the client before the body ends.
type upload struct {
	done chan struct{}

	// These may be read once done is closed.
	complete bool
	bodyErr  error
}

func startUpload(c *conn, out *http.Request) *upload {
	u := &upload{done: make(chan struct{})}
	go func() {
		u.complete = out.Write(c.socket) == nil
		u.bodyErr = bodyReadError(out)
		close(u.done)
		// If the client's body failed, close the socket, or the runtime would wait for the rest. If
		// only the write failed, leave it open: an early response may be waiting there.
		if u.bodyErr != nil {
			c.close()
		}
	}()
	return u
}

func (u *upload) wait() {
	select {
	case <-u.done:
	case <-time.After(drainTimeout):
	}
}

// result reports, without blocking, whether the whole request has been sent. If reading the
// client's body failed, it also returns that error.
func (u *upload) result() (complete bool, bodyErr error) {
	select {
	case <-u.done:
		return u.complete, u.bodyErr
	default:
		return false, nil
	}
}

// prepareEarlyResponse lets a response go out while the request body is still arriving. Without
// "Connection: close", net/http would read the body first, to reuse an HTTP/1 connection.
func prepareEarlyResponse(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
}

// drainBody discards the request body after an early response. Closing a socket with unread data
// resets it, and a client that is still sending would see the reset instead of the response.
func drainBody(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor != 1 {
		return
	}
	controller := http.NewResponseController(w)
	if controller.Flush() == nil && controller.SetReadDeadline(time.Now().Add(drainTimeout)) == nil {
		_, _ = io.Copy(io.Discard, r.Body) // until EOF, a disconnect or the deadline
	}
}
