package sse

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// readAll lists the events as name=data, and a malformed line as ?=line.
func readAll(r io.Reader) (string, error) {
	var events []string
	err := Read(r, 32, func(event Event) error {
		if event.Malformed {
			event.Name = "?"
		}
		events = append(events, event.Name+"="+string(event.Data))
		return nil
	})
	return strings.Join(events, " "), err
}

func TestRead(t *testing.T) {
	for name, test := range map[string]struct{ stream, want string }{
		"named events":          {"event: a\ndata: 1\n\nevent: b\ndata: 2\n\n", "a=1 b=2"},
		"a name is not reused":  {"event: a\ndata: 1\n\ndata: 2\n\n", "a=1 =2"},
		"no blank lines":        {"data: 1\ndata: 2\n", "=1 =2"},
		"no last newline":       {"data: 1", "=1"},
		"CRLF and odd spacing":  {"event:a\r\n  data:   1:2 \r\n\r\n", "a=1:2"},
		"lines without data":    {"event: a\n: ping\nid: 7\nretry: 5\ndata:\ndata\ndata: 1\n", "a=1"},
		"a line of other forms": {"<h1>Error: 502\ndata: 1\n", "?=<h1>Error: 502 =1"},
	} {
		got, err := readAll(iotest.OneByteReader(strings.NewReader(test.stream)))
		assert.NoError(t, err)
		assert.Equal(t, name, got, test.want)
	}
}

func TestALongLineEndsTheStream(t *testing.T) {
	got, err := readAll(strings.NewReader("data: 1\ndata: " + strings.Repeat("x", 32) + "\ndata: 2\n"))
	assert.Equal(t, "the events", got, "=1")
	assert.Equal(t, "too long", errors.Is(err, ErrLineTooLong), true)
}

func TestWhichErrorIsReturned(t *testing.T) {
	errHandler, errReader := errors.New("handler"), errors.New("reader")
	for stream, want := range map[string]error{"data: whole\n": errHandler, "data: ha": errReader} {
		err := Read(io.MultiReader(strings.NewReader(stream), iotest.ErrReader(errReader)), 32, func(Event) error { return errHandler })
		if !errors.Is(err, want) {
			t.Errorf("%q gave %v, want %v", stream, err, want)
		}
	}
}
