package harness

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
)

// Stream is a response whose server-sent events are read as they arrive.
type Stream struct {
	Status int
	Header http.Header

	tb    testing.TB
	lines *bufio.Scanner
	body  io.Closer
}

// Event is one block of an event stream. A keep-alive has only a Comment.
type Event struct {
	Name, Data, Comment string
}

// Open sends a request and returns as soon as the response headers arrive.
func (c Client) Open(request *http.Request) *Stream {
	c.tb.Helper()
	response, err := httpClient.Do(request) //nolint:bodyclose // closed when the test ends
	if err != nil {
		c.tb.Fatal(err)
	}
	stream := newStream(c.tb, response.Body)
	stream.Status, stream.Header, stream.body = response.StatusCode, response.Header, response.Body
	c.tb.Cleanup(stream.Close)
	return stream
}

func newStream(tb testing.TB, body io.Reader) *Stream {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, 16<<20)
	return &Stream{tb: tb, lines: lines}
}

// Next waits for the next block, and reports false once the server has ended
// the stream. A stream that breaks or stays silent fails the test.
func (s *Stream) Next() (event Event, ok bool) {
	s.tb.Helper()
	for s.lines.Scan() {
		line := s.lines.Text()
		if line == "" {
			if ok {
				return event, true
			}
			continue
		}
		ok = true
		field, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch field {
		case "":
			event.Comment = value
		case "event":
			event.Name = value
		case "data":
			event.Data = strings.TrimPrefix(event.Data+"\n"+value, "\n")
		}
	}
	if err := s.lines.Err(); err != nil {
		s.tb.Fatalf("reading an event stream: %v", err)
	}
	return Event{}, false
}

// Message waits for the next JSON-RPC message, skipping keep-alives.
func (s *Stream) Message() (message Message) {
	s.tb.Helper()
	for {
		event, ok := s.Next()
		if !ok {
			s.tb.Fatalf("the %d answer (%s) ended before the next message", s.Status, s.Header.Get("Content-Type"))
		}
		if event.Data != "" {
			decode(s.tb, []byte(event.Data), &message)
			return message
		}
	}
}

// Close disconnects from the server.
func (s *Stream) Close() { s.body.Close() }
