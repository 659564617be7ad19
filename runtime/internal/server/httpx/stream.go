package httpx

import (
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Stream writes server-sent events, with keep-alives between them. It writes nothing before the
// first event, so until then the handler can still send an ordinary response.
type Stream struct {
	w http.ResponseWriter

	mu         sync.Mutex
	keepAlives *time.Timer // set by the first event
	ended      bool
}

// NewStream returns a Stream on w. Call Close before the handler returns.
func NewStream(w http.ResponseWriter) *Stream { return &Stream{w: w} }

// Send sends an event with value as JSON. It ignores encoding errors, so value's type must always encode.
func (s *Stream) Send(event string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepAlives == nil {
		BeginEvents(s.w)
		s.keepAlives = time.AfterFunc(KeepAliveInterval, s.keepAlive)
	}
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	SendEvent(s.w, event, data)
}

// Started reports whether an event has been sent.
func (s *Stream) Started() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keepAlives != nil
}

// Close stops the keep-alives.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended = true; s.keepAlives != nil {
		s.keepAlives.Stop()
	}
}

func (s *Stream) keepAlive() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		KeepAlive(s.w)
		s.keepAlives.Reset(KeepAliveInterval)
	}
}
