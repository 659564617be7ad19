package tool

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Personal declares what a tool, or one of its actions, does with the personal
// data of its caller: their notes, conversations, runs and traces.
type Personal int

// The declarations. The registry enforces them on every call.
const (
	// Anonymous is the default. The tool is not told who is calling, so it can
	// reach only what the whole workspace shares.
	Anonymous Personal = iota
	// ActsAsUser is for a tool that returns no personal data, but needs to know
	// its caller: for an audit entry or a budget, to store their note, or to use
	// their credentials.
	ActsAsUser
	// ReadsPersonal is for a tool that adds personal data to what is shared. In an
	// impersonal call it runs as an Anonymous one does.
	ReadsPersonal
	// NeedsPersonal is for a tool that has nothing but personal data to return. An
	// impersonal call to it is refused.
	NeedsPersonal
)

// Reads reports whether the tool may return personal data.
func (p Personal) Reads() bool { return p == ReadsPersonal || p == NeedsPersonal }

// NotPersonal is the error for an impersonal call that asks for personal data. The deed follows "cannot".
func NotPersonal(deed string) error {
	return fault.Forbidden("this is a step of a workflow, whose node does not say personal: true, so it cannot %s", deed)
}

// run gives a tool as much of its caller's identity as it declared, and as the call allows.
func (p Personal) run(ctx context.Context, handle Handler, call *Call, arguments jsontext.Value) (Result, error) {
	switch {
	case p == ActsAsUser, p.Reads() && !call.Impersonal:
		return handle(ctx, call, arguments)
	case p == NeedsPersonal:
		return Result{}, NotPersonal("read conversations, runs or other personal data")
	}
	anonymous := *call
	anonymous.Principal = call.Anonymous()
	defer func() { call.Paths, call.OwnPaths = anonymous.Paths, anonymous.OwnPaths }()
	return handle(ctx, &anonymous, arguments)
}
