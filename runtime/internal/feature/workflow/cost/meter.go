// Package cost bounds the work that a workflow's schemas, patterns and
// expressions may cause. Their authors are not trusted, and a few bytes of any
// of them can ask for hours of time or gigabytes of memory.
package cost

import (
	"context"
	"errors"
)

// The limits of one Meter.
const (
	// MaxSteps is about a second of work. A step is one comparison, or about ten nanoseconds.
	MaxSteps = 100_000_000
	MaxBytes = 32 << 20
)

// ErrExceeded means that a Meter has passed MaxSteps or MaxBytes.
var ErrExceeded = errors.New("it is over the cost limit")

// A Meter counts the cost of one piece of work, such as checking an input. It stops the work when a
// limit is passed or its context ends. It stores the context because it is used in library
// callbacks that get none. It is not safe for concurrent use.
type Meter struct {
	ctx          context.Context
	steps, bytes int
	patterns     map[string]*Pattern
}

// NewMeter returns a meter that has counted nothing.
func NewMeter(ctx context.Context) *Meter {
	return &Meter{ctx: ctx, patterns: map[string]*Pattern{}}
}

// Spend counts steps of work, and reports whether the work may continue.
func (m *Meter) Spend(steps int) bool {
	m.steps += steps
	return m.Err() == nil
}

// Allocate counts bytes of memory, and reports whether the work may continue.
func (m *Meter) Allocate(bytes int) bool {
	m.bytes += bytes
	return m.Err() == nil
}

// Err returns why the work had to stop, or nil. After an error, do not trust any result of the work.
func (m *Meter) Err() error {
	switch {
	case m.steps > MaxSteps || m.bytes > MaxBytes:
		return ErrExceeded
	case m.ctx.Err() != nil:
		return context.Cause(m.ctx)
	}
	return nil
}
