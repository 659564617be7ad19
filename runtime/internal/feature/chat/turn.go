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

// A turn is one that is running on this replica.
type turn struct {
	Request

	service        *Service
	caller         access.Caller
	conversationID string
	trace          *trace.Trace

	// ctx ends when the turn must, with the reason as its cause. Tool calls that
	// arrive over the bridge have their own contexts, and heed this one too.
	ctx  context.Context
	stop context.CancelCauseFunc

	stored atomic.Bool  // its row exists
	calls  sync.RWMutex // read-locked by each tool call, and locked for good at the end

	telling sync.Mutex

	noting                    sync.Mutex // guards the rest, and the trace's paths
	spans                     []trace.Span
	toolCalls                 ToolCalls
	model                     string
	inputTokens, outputTokens int64
}

func (s *Service) newTurn(ctx context.Context, caller access.Caller, request Request) *turn {
	t := &turn{
		Request: request, service: s, caller: caller, conversationID: cmp.Or(request.SessionID, db.NewID()),
		trace: trace.Start(request.Channel, "turn:"+caller.Agent.Key, caller),
	}
	t.trace.Address, t.trace.Client = request.Address, request.Client
	allowed := time.Duration(s.options.Limits.TimeoutSeconds) * time.Second
	ctx, stop := context.WithCancelCause(ctx)
	ctx, release := context.WithTimeoutCause(ctx, allowed,
		fault.New(fault.KindUnavailable, "turn_timeout", "the turn did not end within %v, which GOCLAW_TURNS_TIMEOUT_SECONDS sets", allowed))
	t.ctx, t.stop = ctx, func(cause error) { stop(cause); release() }
	return t
}

// close ends the tool calls that the model left running, and waits for their spans.
func (t *turn) close() {
	t.stop(nil)
	t.calls.Lock()
}

func (t *turn) tell(event Event) {
	if t.OnEvent != nil {
		t.telling.Lock()
		defer t.telling.Unlock()
		t.OnEvent(event)
	}
}

func (t *turn) standing() access.StoredIdentity { return t.caller.StoredIdentity(t.caller.Agent.ID) }

// admit finds what the asker of a turn may do now.
func (s *Service) admit(ctx context.Context, standing access.StoredIdentity) (access.Caller, error) {
	return access.ReauthenticateWriter(ctx, s.db, standing, "turn")
}

// Call is the one way from a model to a tool, for both kinds of provider. Of the
// call that it is given it keeps only OnProgress.
func (t *turn) Call(ctx context.Context, asked *tool.Call, name string, arguments jsontext.Value) (tool.Result, error) {
	if !t.calls.TryRLock() {
		return tool.Result{}, errCancelled
	}
	defer t.calls.RUnlock()
	ctx, cancel := context.WithCancel(context.WithValue(ctx, turnKey{}, t))
	defer cancel()
	defer context.AfterFunc(t.ctx, cancel)()

	call := &tool.Call{
		Surface: tool.Bridge, Channel: t.Channel, Nesting: t.Nesting, TurnID: t.trace.ID, Impersonal: t.Impersonal, OnProgress: asked.OnProgress,
	}
	began := time.Now()
	offer, err := t.service.options.Tools.Find(tool.Bridge, t.caller.Scopes, name)
	changes := false
	if err == nil {
		changes, err = offer.Changes(arguments)
	}
	// It counts as having acted before any wait, in which the model could fail and another be tried.
	made := ToolCall{Status: CallRunning, Acted: changes}
	var given jsontext.Value
	if made.Tool, given = toolMeant(name, arguments); changes {
		made.Arguments = summarize(given)
	}
	number := t.noteBegun(made)

	if err == nil {
		err = t.prepare(ctx, call, changes)
	}
	var result tool.Result
	if err == nil {
		result, err = t.service.options.Tools.Call(ctx, call, name, arguments)
	} else {
		made.Acted = false
	}
	made.end(call.Outcome, err, cmp.Or(ctx.Err(), t.ctx.Err()) != nil)

	failure := t.explain(err)
	span := newSpan(spanTool, made.Tool, began, time.Now(), failure)
	if failure != nil && failure.Code == tool.CodeUnknownTool {
		span.Name, span.Status = "unknown", trace.Refused // admins read the name, and a model may put anything there
	}
	t.noteEnded(number, made, span, call)
	if changes {
		t.storeProgress(ctx) //nolint:errcheck // it is stored again when the turn ends
	}
	t.tell(Event{Kind: Used, Call: number, ToolCall: &made})
	if failure != nil {
		return tool.Result{}, failure
	}
	return result, nil
}

// prepare admits the user again. It also stores a call with side effects before
// that is sent, so that no crash can hide it.
func (t *turn) prepare(ctx context.Context, call *tool.Call, changes bool) (err error) {
	// This read also brings the versions that show the model its own writes.
	call.Caller, err = t.service.admit(ctx, t.standing())
	if refusal, refused := errors.AsType[*fault.Error](err); refused {
		t.stop(refusal)
	}
	if err == nil && changes {
		err = t.storeProgress(ctx)
	}
	return cmp.Or(err, t.ctx.Err())
}

type turnKey struct{}

// turnOf returns the turn that a tool was called in.
func turnOf(ctx context.Context) *turn { return ctx.Value(turnKey{}).(*turn) }

func newSpan(kind, name string, began, ended time.Time, failure *fault.Error) trace.Span {
	span := trace.Span{Kind: kind, Name: name, Status: statusOf(failure), StartedAt: db.At(began), Duration: trace.Between(began, ended)}
	if failure != nil {
		span.Reason, span.Error = failure.Code, failure.Message
	}
	return span
}

// noteBegun adds a call to the turn's, tells of it, and returns its number.
func (t *turn) noteBegun(made ToolCall) (number int) {
	t.noting.Lock()
	t.toolCalls = append(t.toolCalls, made)
	number = len(t.toolCalls)
	t.noting.Unlock()
	t.tell(Event{Kind: Used, Call: number, ToolCall: &made})
	return number
}

func (t *turn) acted() bool {
	t.noting.Lock()
	defer t.noting.Unlock()
	return t.toolCalls.Acted()
}

func (t *turn) noteEnded(number int, made ToolCall, span trace.Span, call *tool.Call) {
	t.noting.Lock()
	defer t.noting.Unlock()
	t.toolCalls[number-1], t.spans = made, append(t.spans, span)
	t.trace.Paths, t.trace.OwnPaths = union(t.trace.Paths, call.Paths), union(t.trace.OwnPaths, call.OwnPaths)
}

func union(known, more []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(known, more...))))
}

func (t *turn) noteAttempt(attempt llm.Attempt) {
	failure := attempt.Err
	if failure != nil && t.ctx.Err() != nil {
		failure = t.explain(failure)
	}
	span := newSpan(spanModel, attempt.Model, attempt.Start, attempt.End, failure)
	span.Output = attempt.Text

	t.noting.Lock()
	defer t.noting.Unlock()
	t.spans, t.model = append(t.spans, span), attempt.Model
	t.inputTokens += attempt.InputTokens
	t.outputTokens += attempt.OutputTokens
}
