package tool

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Personal declares what a tool, or one of its actions, does with its caller's personal data:
// notes, conversations, runs and traces.
type Personal int

// The registry enforces these on every call.
const (
	// Anonymous is the default. The tool is not told who is calling, so it can
	// reach only what the whole workspace shares.
	Anonymous Personal = iota
	// ActsAsUser is for a tool that returns no personal data, but needs to know its caller: for an
	// audit entry or a rate limit, to store the user's note, or to use the user's credentials.
	ActsAsUser
	// ReadsPersonal is for a tool that returns both shared and personal data. In an impersonal
	// call, it runs as Anonymous.
	ReadsPersonal
	// NeedsPersonal is for a tool that returns only personal data. An impersonal call is refused.
	NeedsPersonal
)

// Reads reports whether the tool may return personal data.
func (p Personal) Reads() bool { return p == ReadsPersonal || p == NeedsPersonal }

// ImpersonalError returns the error for an impersonal call that asks for personal data. In the message,
// action follows the word "cannot".
func ImpersonalError(action string) error {
	return fault.Forbidden("this is a step of a workflow, whose node does not say personal: true, so it cannot %s", action)
}

// run calls handle, hiding the caller's identity unless both p and the call allow the tool to see it.
func (p Personal) run(ctx context.Context, handle Handler, call *Call, arguments jsontext.Value) (Result, error) {
	switch {
	case p == ActsAsUser, p.Reads() && !call.Impersonal:
		return handle(ctx, call, arguments)
	case p == NeedsPersonal:
		return Result{}, ImpersonalError("read conversations, runs or other personal data")
	}
	anonymous := *call
	anonymous.Principal = call.Anonymous()
	defer func() { call.Paths, call.OwnPaths = anonymous.Paths, anonymous.OwnPaths }()
	return handle(ctx, &anonymous, arguments)
}
