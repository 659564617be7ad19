package link

import (
	"fmt"
	"io"
)

// The limits of a message's shape. Its length alone does not bound the memory
// that decoding it takes: two bytes can become a map.
const (
	// MaxMessageValues counts the names and the values in the JSON.
	MaxMessageValues = 500_000
	maxMessageDepth  = 256
)

// ErrTooComplex is the failure of a message that is beyond those limits.
var ErrTooComplex = fmt.Errorf("JSON of more than %d names and values, or nested deeper than %d levels", MaxMessageValues, maxMessageDepth)

// Shape measures JSON as it arrives, without decoding it.
type Shape struct {
	// Values counts the punctuation that comes before each name and value.
	Values int
	// Depth is the deepest nesting so far.
	Depth int

	open              int
	inString, escaped bool
}

// ShapeOf measures a whole value.
func ShapeOf(value []byte) (shape Shape) {
	for _, b := range value {
		shape.add(b)
	}
	return shape
}

func (s *Shape) add(b byte) {
	switch {
	case b == '\n': // no string holds one, so a stray quote in an event stream's comment ends here
		s.inString, s.escaped = false, false
	case s.escaped:
		s.escaped = false
	case b == '"':
		s.inString = !s.inString
	case s.inString:
		s.escaped = b == '\\'
	case b == '{', b == '[':
		s.Values++
		s.open++
		s.Depth = max(s.Depth, s.open)
	case b == '}', b == ']':
		s.open = max(s.open-1, 0)
	case b == ',', b == ':':
		s.Values++
	}
}

// Check refuses a shape that is beyond the limits of a message.
func (s *Shape) Check() error {
	if s.Values > MaxMessageValues || s.Depth > maxMessageDepth {
		return ErrTooComplex
	}
	return nil
}

// measuredBody fails before it has passed on a message that is beyond the limits.
type measuredBody struct {
	io.ReadCloser

	shape Shape
	// isStream is set for an event stream, in which an empty line ends each message.
	isStream, inLine bool
	err              error
}

func (m *measuredBody) Read(into []byte) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	n, err := m.ReadCloser.Read(into)
	for _, b := range into[:n] {
		if b == '\n' && m.isStream && !m.inLine {
			m.shape = Shape{}
		}
		if b != '\r' {
			m.inLine = b != '\n'
		}
		m.shape.add(b)
		if m.err = m.shape.Check(); m.err != nil {
			return 0, m.err
		}
	}
	return n, err
}
