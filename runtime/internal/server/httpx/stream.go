package httpx

import (
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Stream makes an answer an event stream from the first event on, and keeps it alive between events.
type Stream struct {
	w http.ResponseWriter

	mu         sync.Mutex
	keepAlives *time.Timer // set by the first event
	ended      bool
}

// NewStream returns a stream that has written nothing. Call End before the handler returns.
func NewStream(w http.ResponseWriter) *Stream { return &Stream{w: w} }

// Send sends a struct of strings as JSON.
func (s *Stream) Send(event string, value any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.keepAlives == nil {
		BeginEvents(s.w)
		s.keepAlives = time.AfterFunc(KeepAliveEvery, s.keepAlive)
	}
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // strings always encode
	SendEvent(s.w, event, data)
}

// Begun reports whether an event has been sent.
func (s *Stream) Begun() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.keepAlives != nil
}

// End stops the keep-alives.
func (s *Stream) End() {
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
		s.keepAlives.Reset(KeepAliveEvery)
	}
}
