package chat

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

// The kinds of span.
const (
	spanModel = "model"
	spanTool  = "tool_call"
)

// A turn is the state of one turn that is running on this replica.
type turn struct {
	Request

	service        *Service
	caller         access.Caller
	conversationID string
	trace          *trace.Trace

	// ctx is cancelled when the turn must stop, with the reason as its cause. A tool call that
	// arrives over the bridge has its own context, so Call cancels that context when ctx ends.
	ctx  context.Context
	stop context.CancelCauseFunc

	stored  atomic.Bool  // whether the turn's database row exists yet
	callsMu sync.RWMutex // each tool call holds a read lock; drainCalls takes the write lock

	eventMu sync.Mutex

	mu                        sync.Mutex // guards the fields below, and the trace's paths
	spans                     []trace.Span
	toolCalls                 ToolCalls
	model                     string
	inputTokens, outputTokens int64
}

func (s *Service) newTurn(ctx context.Context, caller access.Caller, req Request) *turn {
	t := &turn{
		Request: req, service: s, caller: caller, conversationID: cmp.Or(req.SessionID, db.NewID()),
		trace: trace.Start(req.Channel, "turn:"+caller.Agent.Key, caller),
	}
	t.trace.Address, t.trace.Client = req.Address, req.Client
	timeout := time.Duration(s.options.Limits.TimeoutSeconds) * time.Second
	ctx, stop := context.WithCancelCause(ctx)
	ctx, release := context.WithTimeoutCause(ctx, timeout,
		fault.New(fault.KindUnavailable, "turn_timeout", "the turn did not end within %v, which GOCLAW_TURNS_TIMEOUT_SECONDS sets", timeout))
	t.ctx, t.stop = ctx, func(cause error) { stop(cause); release() }
	return t
}

// drainCalls cancels any tool calls still running, waits for them to finish, and refuses new ones.
func (t *turn) drainCalls() {
	t.stop(nil)
	t.callsMu.Lock()
}

func (t *turn) emit(event Event) {
	if t.OnEvent != nil {
		t.eventMu.Lock()
		defer t.eventMu.Unlock()
		t.OnEvent(event)
	}
}

func (t *turn) identity() access.StoredIdentity { return t.caller.StoredIdentity(t.caller.Agent.ID) }

// reauthenticate loads the current permissions of the user who started a turn.
func (s *Service) reauthenticate(ctx context.Context, identity access.StoredIdentity) (access.Caller, error) {
	return access.ReauthenticateWriter(ctx, s.db, identity, "turn")
}

// Call runs a tool for the model. All tool calls, from the bridge or from an HTTP provider, come
// through here. Only OnProgress is taken from incoming; the rest of the call comes from the turn.
func (t *turn) Call(ctx context.Context, incoming *tool.Call, name string, arguments jsontext.Value) (tool.Result, error) {
	if !t.callsMu.TryRLock() {
		return tool.Result{}, errCancelled
	}
	defer t.callsMu.RUnlock()
	ctx, cancel := context.WithCancel(context.WithValue(ctx, turnKey{}, t))
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()

	call := &tool.Call{
		Surface: tool.Bridge, Channel: t.Channel, Nesting: t.Nesting, TurnID: t.trace.ID, Impersonal: t.Impersonal, OnProgress: incoming.OnProgress,
	}
	start := time.Now()
	offer, err := t.service.options.Tools.Find(tool.Bridge, t.caller.Scopes, name)
	hasEffects := false
	if err == nil {
		hasEffects, err = offer.HasSideEffects(arguments)
	}
	// Mark the turn as having acted before anything blocks. Otherwise, if the model failed during
	// the wait, a fallback model would be tried and could repeat the side effect.
	record := ToolCall{Status: CallRunning, Acted: hasEffects}
	var innerArguments jsontext.Value
	if record.Tool, innerArguments = unwrapRelayCall(name, arguments); hasEffects {
		record.Arguments = summarizeArguments(innerArguments)
	}
	number := t.recordCallStart(record)

	if err == nil {
		err = t.prepareCall(ctx, call, hasEffects)
	}
	var result tool.Result
	if err == nil {
		result, err = t.service.options.Tools.Call(ctx, call, name, arguments)
	} else {
		record.Acted = false
	}
	record.finish(call.Outcome, err, cmp.Or(ctx.Err(), t.ctx.Err()) != nil)

	failure := t.toFault(err)
	span := newSpan(spanTool, record.Tool, start, time.Now(), failure)
	if failure != nil && failure.Code == tool.CodeUnknownTool {
		span.Name, span.Status = "unknown", trace.Refused // admins see span names, and a model can put any text in one
	}
	t.recordCallEnd(number, record, span, call)
	if hasEffects {
		t.storeProgress(ctx) //nolint:errcheck // finish stores the calls again
	}
	t.emit(Event{Kind: EventTool, Call: number, ToolCall: &record})
	if failure != nil {
		return tool.Result{}, failure
	}
	return result, nil
}

// prepareCall authenticates the user again. If the call has side effects, prepareCall also
// stores it before it is sent, so that a crash cannot lose the record of the call.
func (t *turn) prepareCall(ctx context.Context, call *tool.Call, hasEffects bool) (err error) {
	// This also loads the latest cache versions, so the model sees its own earlier writes.
	call.Caller, err = t.service.reauthenticate(ctx, t.identity())
	if rejection, ok := errors.AsType[*fault.Error](err); ok {
		t.stop(rejection)
	}
	if err == nil && hasEffects {
		err = t.storeProgress(ctx)
	}
	return cmp.Or(err, t.ctx.Err())
}

type turnKey struct{}

// turnFromContext returns the turn in which a tool handler was called.
func turnFromContext(ctx context.Context) *turn { return ctx.Value(turnKey{}).(*turn) }

func newSpan(kind, name string, start, end time.Time, failure *fault.Error) trace.Span {
	span := trace.Span{Kind: kind, Name: name, Status: statusOf(failure), StartedAt: db.At(start), Duration: trace.Between(start, end)}
	if failure != nil {
		span.Reason, span.Error = failure.Code, failure.Message
	}
	return span
}

// recordCallStart adds a call to the turn, emits its event, and returns its number.
func (t *turn) recordCallStart(record ToolCall) (number int) {
	t.mu.Lock()
	t.toolCalls = append(t.toolCalls, record)
	number = len(t.toolCalls)
	t.mu.Unlock()
	t.emit(Event{Kind: EventTool, Call: number, ToolCall: &record})
	return number
}

func (t *turn) acted() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.toolCalls.Acted()
}

func (t *turn) recordCallEnd(number int, record ToolCall, span trace.Span, call *tool.Call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.toolCalls[number-1], t.spans = record, append(t.spans, span)
	t.trace.Paths, t.trace.PersonalPaths = union(t.trace.Paths, call.Paths), union(t.trace.PersonalPaths, call.OwnPaths)
}

func union(paths, more []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(paths, more...))))
}

func (t *turn) recordAttempt(attempt llm.Attempt) {
	failure := attempt.Err
	if failure != nil && t.ctx.Err() != nil {
		failure = t.toFault(failure)
	}
	span := newSpan(spanModel, attempt.Model, attempt.Start, attempt.End, failure)
	span.Output = attempt.Text

	t.mu.Lock()
	defer t.mu.Unlock()
	t.spans, t.model = append(t.spans, span), attempt.Model
	t.inputTokens += attempt.InputTokens
	t.outputTokens += attempt.OutputTokens
}
