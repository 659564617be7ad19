package httpx

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	// KeepAliveInterval is well under the idle time after which hosting platforms close a connection.
	KeepAliveInterval = 15 * time.Second
	// eventWriteTimeout ends a stream whose client has stopped reading.
	eventWriteTimeout = 30 * time.Second
)

// Accepts reports whether the request names the media type in its Accept header.
func Accepts(r *http.Request, mediaType string) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header["Accept"], ",")), mediaType)
}

// AcceptsEvents reports whether the request asks for an event stream.
func AcceptsEvents(r *http.Request) bool { return Accepts(r, "text/event-stream") }

// BeginEvents sets the headers of a server-sent event stream, and tells proxies not to buffer it.
func BeginEvents(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
}

// SendEvent sends and flushes an event, whose data must be one line. It returns no error, because a
// failed write cancels the request's context.
func SendEvent(w http.ResponseWriter, name string, data []byte) {
	flush(w, "event: %s\ndata: %s\n\n", name, data)
}

// KeepAlive sends an SSE comment, which clients ignore.
func KeepAlive(w http.ResponseWriter) { flush(w, ": keep-alive\n\n") }

func flush(w http.ResponseWriter, format string, args ...any) {
	rc := http.NewResponseController(w)
	rc.SetWriteDeadline(time.Now().Add(eventWriteTimeout)) //nolint:errcheck // see SendEvent
	fmt.Fprintf(w, format, args...)
	rc.Flush()
}
