// Package cost bounds the work that a workflow's schemas, patterns and
// expressions may cause. Their authors are not trusted, and a few bytes of any
// of them can ask for hours of time or gigabytes of memory.
package cost

import (
	"context"
	"errors"
)

// What one Meter allows.
const (
	// MaxSteps is about a second's work. A step is one comparison, or ten nanoseconds.
	MaxSteps = 100_000_000
	MaxBytes = 32 << 20
)

// ErrExceeded is the error of a Meter that has run out.
var ErrExceeded = errors.New("it is over the cost limit")

// A Meter counts the cost of one piece of work, such as checking an input. It
// stops that work when a limit is passed, or when its context ends. It keeps the
// context because the libraries that call it back pass none. It is for one goroutine.
type Meter struct {
	ctx          context.Context
	steps, bytes int
	patterns     map[string]*Pattern
}

// NewMeter returns a meter that has counted nothing.
func NewMeter(ctx context.Context) *Meter {
	return &Meter{ctx: ctx, patterns: map[string]*Pattern{}}
}

// Spend counts steps of work, and reports whether the work may go on.
func (m *Meter) Spend(steps int) bool {
	m.steps += steps
	return m.Err() == nil
}

// Allocate counts bytes of memory, and reports whether the work may go on.
func (m *Meter) Allocate(bytes int) bool {
	m.bytes += bytes
	return m.Err() == nil
}

// Err says why the work had to stop, or is nil. If it is not nil, no result of that work can be trusted.
func (m *Meter) Err() error {
	switch {
	case m.steps > MaxSteps || m.bytes > MaxBytes:
		return ErrExceeded
	case m.ctx.Err() != nil:
		return context.Cause(m.ctx)
	}
	return nil
}
