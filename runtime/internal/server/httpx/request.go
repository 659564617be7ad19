package httpx

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"os"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// CheckText rejects a request whose path, query or headers contain invalid UTF-8 or a NUL character.
func CheckText(r *http.Request) error {
	for name, values := range r.Header {
		for _, value := range values {
			if text.Check("", value) != nil {
				return text.Check("the header "+name, value)
			}
		}
	}
	query, err := url.QueryUnescape(r.URL.RawQuery)
	if err != nil {
		return fault.Invalid("the query is not percent-encoded correctly")
	}
	return cmp.Or(text.Check("the path", r.URL.Path), text.Check("the query", query))
}

// CloseIfBodyUnread is middleware that lets an error response be sent before a large or chunked body has arrived. It
// sets Connection: close, because net/http would otherwise read the body first in order to reuse the connection.
// ReadBody removes the header once it has read the whole body.
func CloseIfBodyUnread(next http.Handler) http.Handler {
	const largeBody = 32 << 10
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 || r.ContentLength > largeBody {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
	})
}

// ReadBody appends the request's body to buf. It fails without reading if Content-Length is over
// limit, and otherwise as soon as the body exceeds limit.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64, buf *bytes.Buffer) error {
	var err error = &http.MaxBytesError{}
	if r.ContentLength <= limit {
		_, err = buf.ReadFrom(http.MaxBytesReader(w, r.Body, limit))
	}
	if err == nil {
		delete(w.Header(), "Connection") // undo CloseIfBodyUnread
		return nil
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return fault.TooLarge("the request body is larger than %d bytes", limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fault.New(fault.KindTooSlow, "too_slow", "the request body arrived too slowly")
	}
	return fault.Invalid("the request body ended early")
}
