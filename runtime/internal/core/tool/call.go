package tool

import (
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Call is one use of a tool: who is calling, and what its trace will say.
type Call struct {
	access.Caller

	Surface Surface
	// Channel is where the turn or run began. It chooses among an external server's credentials.
	Channel string
	// Nesting is how many runs that agents started lead to this call.
	Nesting int
	// TurnID names the turn that calls, if one does.
	TurnID string
	// Impersonal marks a step of a workflow that was not reviewed as reading personal
	// data. Someone else may have written it, so no tool gives it any.
	Impersonal bool
	// OnProgress, if set, receives the tool's progress.
	OnProgress func(done, total float64, message string)

	// Paths and OwnPaths are what the tool returned. Admins see the first on
	// the trace; only the caller sees the second.
	Paths, OwnPaths []string
	// Outcome is set by a tool that answers, although the work that it began is not done.
	Outcome Outcome
}

// Outcome is how the work behind an answer stands.
type Outcome int

// The outcomes.
const (
	Done Outcome = iota
	// Started work goes on after the call.
	Started
	Failed
	// Uncertain work may or may not have had its effect.
	Uncertain
)

// Progress tells a caller who asked how far the work is. done must grow with
// each report; a total of 0 means unknown.
func (c *Call) Progress(done, total float64, message string) {
	if c.OnProgress != nil {
		c.OnProgress(done, total, message)
	}
}

// Returned notes a path for the trace. A personal path is private to the caller.
func (c *Call) Returned(path string, personal bool) {
	paths := &c.Paths
	if personal {
		paths = &c.OwnPaths
	}
	if !slices.Contains(*paths, path) {
		*paths = append(*paths, path)
	}
}

// Refused reports whether a tool turned a call down, and would do the same
// again. After any other failure, it is not known what the call did.
func Refused(failure *fault.Error) bool {
	return !slices.Contains([]fault.Kind{fault.KindInternal, fault.KindTooSlow, fault.KindUnavailable, fault.KindRateLimited}, failure.Kind)
}
