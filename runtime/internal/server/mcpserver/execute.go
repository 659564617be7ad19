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

// perform does work for the caller in one of their slots, under the deadline,
// and traces it. It returns what the caller may be told of a failure; unless
// answered is set, the reply is still to be sent.
func (e *Endpoint) perform(x *exchange, name string, call *tool.Call, work func(context.Context) error) (failure *fault.Error, answered bool) {
	if e.Traces != nil {
		if err := e.Traces.Admit(x.r.Context()); err != nil {
			httpx.Fail(x.w, e.explain(x, err))
			return nil, true
		}
	}
	record := e.startTrace(x, name)
	slot, spent := e.budgets.Begin(x.spender(), limit.Call, x.arrived)
	if spent != "" {
		record.Status, record.Reason = trace.Refused, codeTooManyCalls
		e.record(record)
		overLimit(x.w, codeTooManyCalls, time.Second, "this "+string(spent)+" has too many calls in flight")
		return nil, true
	}
	// The slot is free before the reply leaves, so the caller's next call finds it.
	defer func() { e.budgets.End(slot, time.Now()) }()

	deadline := time.Duration(e.Limits.ToolCallTimeoutSeconds) * time.Second
	ctx, cancel := context.WithTimeout(x.r.Context(), deadline)
	defer cancel()
	if httpx.AcceptsEvents(x.r) {
		keepAlives := time.AfterFunc(httpx.KeepAliveEvery, func() { x.keepAliveUntil(ctx.Done()) })
		defer keepAlives.Stop()
	}
	err := work(ctx)
	x.silence()

	record.Status = trace.Completed
	switch {
	case err == nil:
		record.Paths, record.OwnPaths = call.Paths, call.OwnPaths
	case x.r.Context().Err() != nil:
		record.Status, answered = trace.Cancelled, true
	case ctx.Err() != nil:
		failure = fault.New(fault.KindTooSlow, "deadline_exceeded", "%.100s did not finish within its deadline of %v", name, deadline)
	default:
		failure = e.explain(x, err)
	}
	if failure != nil {
		record.Status, record.Reason, record.Error = statusOf(failure), failure.Code, failure.Message
	}
	record.Duration = trace.Since(x.arrived)
	e.record(record)

	if failure != nil && db.IsUnavailable(failure) && !x.isStreaming() {
		httpx.Fail(x.w, failure)
		return nil, true
	}
	return failure, answered
}

func statusOf(failure *fault.Error) trace.Status {
	if failure.Kind == fault.KindForbidden || failure.Code == tool.CodeUnknownTool || failure.Code == tool.CodeUnknownAction {
		return trace.Refused
	}
	return trace.Failed
}

// keepAliveUntil sends a keep-alive now, and then at intervals.
func (r *reply) keepAliveUntil(done <-chan struct{}) {
	for ticks := time.Tick(httpx.KeepAliveEvery); ; {
		r.keepAlive()
		select {
		case <-done:
			return
		case <-ticks:
		}
	}
}
