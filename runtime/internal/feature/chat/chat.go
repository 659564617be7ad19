// Package chat lets an agent answer a user: it keeps their conversations, offers
// the model a fixed list of tools, and traces what happened.
//
// A turn acts as whoever asked, and they are admitted again before each tool
// call. A conversation takes one turn at a time, on whichever replica, and is for
// its owner and the operator alone. Every turn that began ends with a stored
// outcome, even if its replica dies.
package chat

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

// Limits.
const (
	MaxMessageBytes = 128 << 10
	MaxTurns        = 2000 // of one conversation
)

// Options are what turns need of the rest of the runtime.
type Options struct {
	// Answer has the agent's models answer.
	Answer func(context.Context, llm.Request) (string, error)
	// Guidance tells a model how to use its tools.
	Guidance func(context.Context, access.Caller) (string, error)

	// Tools may still be added to until the service is first used.
	Tools *tool.Registry
	// External lists the tools of external servers that a caller is granted.
	External func(ctx context.Context, caller access.Caller, channel string) ([]ExternalTool, error)

	// BridgeURL and GatewayToken are how the Claude CLI reaches the tools.
	BridgeURL, GatewayToken string

	Limits config.Turns
	// Grace is how long turns may go on once the replica stops.
	Grace  time.Duration
	Logger *slog.Logger
}

// Service is the turns and conversations of every tenant.
type Service struct {
	db      *db.DB
	options Options

	signer    signer
	roster    roster
	toolLists sync.Map // access.Scopes → []provider.Tool
}

// New returns the service. Call Work too.
func New(database *db.DB, options Options) *Service {
	return &Service{db: database, options: options, signer: newSigner(), roster: roster{turns: map[string]*turn{}}}
}

// Question is what a user asks.
type Question struct {
	Message   string `json:"message"`
	SessionID string `json:"session_id,omitempty" doc:"The conversation to continue. Left out, a new one begins."`
	MessageID string `json:"message_id,omitempty" doc:"Any id of your choice. The same message with the same id is answered once."`
}

// Request is a question, and the circumstances of its asking.
type Request struct {
	Question

	Channel         string
	Address, Client string // for the trace
	// Impersonal keeps the user's personal memory, conversations and workflow runs from the agent.
	Impersonal bool
	// Nesting is that of the workflow run that asks.
	Nesting int
	// OnEvent, if set, follows the turn. Its calls never overlap, and end before Take returns.
	OnEvent func(Event)
}

// Answer is what a turn gave. A turn that began has both ids, even if it failed.
type Answer struct {
	Text      string `json:"text"`
	SessionID string `json:"session_id"`
	TraceID   string `json:"trace_id"`

	ToolCalls ToolCalls `json:"tool_calls,omitempty"`
}

// EventKind says what an Event tells.
type EventKind string

// The kinds of event.
const (
	// Started comes first, with the ids.
	Started EventKind = "start"
	// Said carries the next piece of the answer.
	Said EventKind = "text"
	// Used tells that a tool call has begun or ended.
	Used EventKind = "tool"
)

// Event is something that happens during a turn.
type Event struct {
	Kind EventKind `json:"-"`

	SessionID string `json:"session_id,omitempty"`
	TraceID   string `json:"trace_id,omitempty"`
	Text      string `json:"text,omitempty"`

	// Call counts the turn's tool calls from 1. Several may be running at once.
	Call int `json:"call,omitzero"`
	*ToolCall
}

var (
	errNoAgent   = fault.NotFound("agent not found")
	errCancelled = fault.New(fault.KindConflict, "turn_cancelled", "the turn was cancelled")
)

// Take runs one turn to its end. Ending ctx cancels it.
func (s *Service) Take(ctx context.Context, caller access.Caller, request Request) (Answer, error) {
	if err := cmp.Or(caller.Require(access.OperatorWrite), request.check()); err != nil {
		return Answer{}, err
	}
	if caller.Agent.ID == "" {
		return Answer{}, errNoAgent
	}
	guidance, err := s.options.Guidance(ctx, caller)
	if err != nil {
		return Answer{}, err
	}

	t := s.newTurn(ctx, caller, request)
	defer t.stop(nil)
	if err := s.enrol(t); err != nil {
		return t.orAlreadySent(ctx, err)
	}
	defer s.roster.remove(t)
	if err := s.makeRoom(ctx, caller.Principal); err != nil {
		return t.orAlreadySent(ctx, err)
	}
	history, err := t.begin(ctx)
	if err != nil {
		return t.orAlreadySent(ctx, err)
	}
	t.tell(Event{Kind: Started, SessionID: t.conversationID, TraceID: t.trace.ID})

	said, err := t.answer(guidance, history)
	failure := t.explain(err)
	t.close()
	answer := Answer{Text: said, SessionID: t.conversationID, TraceID: t.trace.ID, ToolCalls: t.toolCalls}
	if err := t.finish(ctx, said, failure); err != nil {
		if !errors.Is(err, errCancelled) {
			s.options.Logger.Error("cannot store the outcome of a turn", "trace_id", t.trace.ID, "error", err)
		}
		if failure == nil {
			failure, _ = db.Explain(err)
		}
	}
	switch {
	case failure == nil:
		return answer, nil
	case answer.ToolCalls.Acted():
		failure = failure.Reword("%s; %s", strings.TrimSuffix(failure.Message, "."), answer.ToolCalls.Warning())
		failure.RetryAfter = 0 // sending the turn again would repeat its side effects
	}
	return answer, failure
}

func (q Question) check() error {
	switch {
	case strings.TrimSpace(q.Message) == "":
		return fault.Invalid("the message is empty")
	case len(q.Message) > MaxMessageBytes:
		return fault.TooLarge("the message is larger than %d KiB; store long text as a memory document, and ask about that", MaxMessageBytes>>10)
	}
	return cmp.Or(text.Check("the message", q.Message), text.CheckLine("session_id", q.SessionID, 100), text.CheckLine("message_id", q.MessageID, 200))
}

func (t *turn) answer(guidance string, history []llm.Message) (string, error) {
	tools, err := t.service.functions(t.caller.Scopes)
	if err != nil {
		return "", err
	}
	return t.service.options.Answer(t.ctx, llm.Request{
		TenantID: t.caller.TenantID, AgentID: t.caller.Agent.ID,
		Guidance: guidance + "\n\n" + turnGuidance, History: history, Message: t.Message,
		Tools: tools, CallTool: t.callFunction, Bridge: t.bridge, Acted: t.acted,
		OnText:    func(piece string) { t.tell(Event{Kind: Said, Text: piece}) },
		OnAttempt: t.noteAttempt,
	})
}

// explain returns what the user may be told of err. Once the turn is stopped, that is why.
func (t *turn) explain(err error) *fault.Error {
	if err == nil {
		return nil
	}
	if told, ok := errors.AsType[*fault.Error](context.Cause(t.ctx)); ok {
		return told
	}
	if t.ctx.Err() != nil || errors.Is(err, context.Canceled) {
		return errCancelled
	}
	told, expected := db.Explain(err)
	if !expected {
		t.service.options.Logger.Error("a turn failed", "trace_id", t.trace.ID, "error", err)
	}
	return told
}

func statusOf(failure *fault.Error) trace.Status {
	switch failure {
	case nil:
		return trace.Completed
	case errCancelled:
		return trace.Cancelled
	default:
		return trace.Failed
	}
}
