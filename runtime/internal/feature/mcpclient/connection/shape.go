package connection

import (
	"fmt"
	"io"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// The limits on a message's structure. Its length alone does not bound the memory needed to decode
// it, because the two bytes {} become a whole map.
const (
	// MaxMessageValues counts both object names and values.
	MaxMessageValues = 500_000
	maxMessageDepth  = 256
)

// ErrTooComplex is the error for a message with too many values or too deep a nesting.
var ErrTooComplex = fmt.Errorf("JSON of more than %d names and values, or nested deeper than %d levels", MaxMessageValues, maxMessageDepth)

// CheckShape returns ErrTooComplex if s exceeds the limits of a message.
func CheckShape(s text.JSONShape) error {
	if s.Values > MaxMessageValues || s.Depth > maxMessageDepth {
		return ErrTooComplex
	}
	return nil
}

// shapeLimitedBody is a response body whose Read fails as soon as a message exceeds the limits.
type shapeLimitedBody struct {
	io.ReadCloser

	shape text.JSONShape
	// isStream is set for an event stream, in which an empty line ends each message.
	isStream, midLine bool
	err               error
}

func (r *shapeLimitedBody) Read(p []byte) (int, error) {
	if r.err != nil {
		return 0, r.err
	}
	n, err := r.ReadCloser.Read(p)
	for _, b := range p[:n] {
		if b == '\n' && r.isStream && !r.midLine {
			r.shape = text.JSONShape{}
		}
		if b != '\r' {
			r.midLine = b != '\n'
		}
		r.shape.Add(b)
		if r.err = CheckShape(r.shape); r.err != nil {
			return 0, r.err
		}
	}
	return n, err
}
