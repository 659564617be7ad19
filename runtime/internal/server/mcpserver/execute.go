package mcpserver

import (
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const codeTooManyCalls = "too_many_concurrent_calls"

// execute runs work within the caller's concurrency limit and the call timeout, and traces it.
// failure is safe to show to the client. If handled is true, execute has already responded or the
// client has gone. Otherwise the response is still to be sent.
func (e *Endpoint) execute(x *exchange, name string, call *tool.Call, work func(context.Context) error) (failure *fault.Error, handled bool) {
	if e.Traces != nil {
		if err := e.Traces.Admit(x.r.Context()); err != nil {
			httpx.WriteFault(x.w, e.clientError(x, err))
			return nil, true
		}
	}
	t := e.startTrace(x, name)
	slot, exceeded := e.limiter.Acquire(x.limitKey(), limit.Call, x.start)
	if exceeded != "" {
		t.Status, t.Reason = trace.Refused, codeTooManyCalls
		e.recordTrace(t)
		sendTooManyRequests(x.w, codeTooManyCalls, time.Second, "this "+string(exceeded)+" has too many calls in flight")
		return nil, true
	}
	// Release the slot before the response is sent, so that the client's next call finds it free.
	defer func() { e.limiter.Release(slot, time.Now()) }()

	ctx, cancel := context.WithTimeout(x.r.Context(), e.callTimeout())
	defer cancel()
	if httpx.AcceptsEvents(x.r) {
		keepAlives := time.AfterFunc(httpx.KeepAliveInterval, func() { x.keepAliveUntil(ctx.Done()) })
		defer keepAlives.Stop()
	}
	err := work(ctx)
	x.stopEvents()

	t.Status = trace.Completed
	switch {
	case err == nil:
		t.Paths, t.PersonalPaths = call.Paths, call.OwnPaths
	case x.r.Context().Err() != nil:
		t.Status, handled = trace.Cancelled, true
	case ctx.Err() != nil:
		failure = fault.New(fault.KindTooSlow, "deadline_exceeded", "%.100s did not finish within its deadline of %v", name, e.callTimeout())
	default:
		failure = e.clientError(x, err)
	}
	if failure != nil {
		t.Status, t.Reason, t.Error = traceStatus(failure), failure.Code, failure.Message
	}
	t.Duration = trace.Since(x.start)
	e.recordTrace(t)

	if failure != nil && db.IsUnavailable(failure) && !x.isStreaming() {
		httpx.WriteFault(x.w, failure)
		return nil, true
	}
	return failure, handled
}

func (e *Endpoint) callTimeout() time.Duration {
	return time.Duration(e.Limits.ToolCallTimeoutSeconds) * time.Second
}

func traceStatus(failure *fault.Error) trace.Status {
	if failure.Kind == fault.KindForbidden || failure.Code == tool.CodeUnknownTool || failure.Code == tool.CodeUnknownAction {
		return trace.Refused
	}
	return trace.Failed
}
