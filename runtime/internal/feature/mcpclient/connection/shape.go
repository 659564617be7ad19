package connection

import (
	"fmt"
	"io"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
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

// CheckShape refuses a shape that is beyond the limits of a message.
func CheckShape(s text.Shape) error {
	if s.Values > MaxMessageValues || s.Depth > maxMessageDepth {
		return ErrTooComplex
	}
	return nil
}

// measuredBody fails before it has passed on a message that is beyond the limits.
type measuredBody struct {
	io.ReadCloser

	shape text.Shape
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
			m.shape = text.Shape{}
		}
		if b != '\r' {
			m.inLine = b != '\n'
		}
		m.shape.Add(b)
		if m.err = CheckShape(m.shape); m.err != nil {
			return 0, m.err
		}
	}
	return n, err
}
