// Package sse reads server-sent events, holding at most one line in memory.
//
// It departs from the standard to suit real servers. Each data line is an event of its
// own and is delivered at once, because some servers send no blank line between events.
// So data that spans several lines is not joined. Space around a line or a value is ignored.
package sse

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
)

// ErrLineTooLong is the error for a line that exceeds the caller's limit.
var ErrLineTooLong = bufio.ErrTooLong

// An Event is one data line of a stream.
type Event struct {
	Name string // empty if the server gave none
	Data []byte // never empty, and valid only until the handler returns
	// Malformed marks a line that is not part of the format, such as a proxy's error
	// page. Data is then the whole line.
	Malformed bool
}

// Read calls handle for each event until the stream ends, when it returns nil, or until
// handle or r fails. If both fail, r's error wins: handle may have been given half a line.
func Read(r io.Reader, maxLineBytes int, handle func(Event) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	var name string
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		field, value, _ := bytes.Cut(line, []byte(":"))
		var event Event
		switch value = bytes.TrimSpace(value); string(field) {
		case "": // a comment, or the blank line that ends an event
			if len(line) == 0 {
				name = ""
			}
		case "id", "retry":
		case "event":
			name = string(value)
		case "data":
			event = Event{Name: name, Data: value}
		default:
			event = Event{Data: line, Malformed: true}
		}
		if len(event.Data) == 0 {
			continue
		}
		if err := handle(event); err != nil {
			return cmp.Or(lines.Err(), err)
		}
	}
	return lines.Err()
}
