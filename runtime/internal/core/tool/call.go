package tool

import (
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Call is one invocation of a tool: who is calling, and what to record in the trace.
type Call struct {
	access.Caller

	Surface Surface
	// Channel is where the turn or run began. It selects which credentials an external server gets.
	Channel string
	// Nesting is the number of agent-started runs in the chain that led to this call.
	Nesting int
	// TurnID is the turn that makes the call, if any.
	TurnID string
	// Impersonal is set for a call from a workflow node that does not say personal: true, or from a turn that
	// such a node began. Another user may have written the workflow, so tools give the call no personal data.
	Impersonal bool
	// OnProgress, if set, receives the tool's progress.
	OnProgress func(done, total float64, message string)

	// Paths and OwnPaths list the documents that the tool returned. Admins see Paths in the trace;
	// only the caller sees OwnPaths.
	Paths, OwnPaths []string
	// Outcome is set by a tool that returns a result although the work that it began has not succeeded.
	Outcome Outcome
}

// Outcome is the state of the work that a tool began.
type Outcome int

// The outcomes.
const (
	Done Outcome = iota
	// Started work continues after the call returns.
	Started
	Failed
	// Uncertain work may or may not have taken effect.
	Uncertain
)

// Progress reports progress, if the caller asked for it. done must grow with each report; a total
// of 0 means unknown.
func (c *Call) Progress(done, total float64, message string) {
	if c.OnProgress != nil {
		c.OnProgress(done, total, message)
	}
}

// RecordPath records a returned path for the trace. A personal path is visible only to the caller.
func (c *Call) RecordPath(path string, personal bool) {
	paths := &c.Paths
	if personal {
		paths = &c.OwnPaths
	}
	if !slices.Contains(*paths, path) {
		*paths = append(*paths, path)
	}
}

// IsRejection reports whether a tool rejected a call, and would reject it again. After any other
// failure, the call may or may not have taken effect.
func IsRejection(err *fault.Error) bool {
	return !slices.Contains([]fault.Kind{fault.KindInternal, fault.KindTooSlow, fault.KindUnavailable, fault.KindRateLimited}, err.Kind)
}
