package workflow

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

const (
	// MaxNesting is how many runs that agents started may lead one to another.
	MaxNesting = 2
	// An agent that starts a run waits this long for its result, which saves it asking.
	runWait     = 10 * time.Second
	runWaitStep = 100 * time.Millisecond
)

// Question is what an agent node asks.
type Question struct {
	Message string
	// Personal lets the agent read the starter's personal memory, conversations and runs.
	Personal bool
	Nesting  int
}

// Answer is the result of an agent node.
type Answer struct {
	Text      string `json:"text"`
	SessionID string `json:"session_id"`
	TraceID   string `json:"trace_id"`
	// Acted is set, on a failure too, if the turn called a tool with side effects.
	Acted bool `json:"-"`
}

// prepareQuestion readies an agent node. Any turn may have side effects.
func (s *Service) prepareQuestion(ctx context.Context, caller access.Caller, node *graph.Node, message jsontext.Value) (toolCall, *fault.Error) {
	caller, err := admit(ctx, s.db, caller.StoredIdentity(cmp.Or(node.Agent, caller.Agent.ID)))
	if err != nil {
		return toolCall{}, s.explain(err)
	}
	return toolCall{node: node, caller: caller, arguments: message, changes: true}, nil
}

// ask corrects call.changes, so that a turn which failed before any side effect can be tried again.
func (s *Service) ask(ctx context.Context, call *toolCall) (tool.Result, error) {
	answer, err := s.options.Ask(ctx, call.caller, Question{Message: expression.Text(call.arguments), Personal: call.node.Personal, Nesting: call.nesting})
	if call.changes = answer.Acted; err != nil {
		if told, ok := errors.AsType[*fault.Error](err); ok && answer.Acted {
			// Any other kind would say that the step was refused, and so did nothing.
			err = fault.New(fault.KindUnavailable, told.Code, "%s", told.Message)
		}
		return tool.Result{}, err
	}
	structured, err := json.Marshal(answer)
	return tool.Result{Structured: structured}, err
}

// An origin is the turn that starts a run. It is zero for a person.
type origin struct {
	turnID     string
	nesting    int
	impersonal bool
}

// starterOf returns who started a run, if the calling turn did. That is how an
// impersonal turn, which is not told who its user is, follows its own runs.
func (s *Service) starterOf(ctx context.Context, call *tool.Call, runID string) (access.Principal, error) {
	starter := access.Principal{TenantID: call.TenantID}
	err := s.db.QueryRowxContext(ctx, `
		SELECT user_id, key_id, by_operator FROM workflow_runs WHERE tenant_id = $1 AND id = $2 AND turn_id = $3 AND turn_id <> ''`,
		call.TenantID, runID, call.TurnID).Scan(&starter.UserID, &starter.KeyID, &starter.Operator)
	if errors.Is(err, sql.ErrNoRows) {
		return starter, tool.NotPersonal("read a run that it did not start")
	}
	return starter, err
}

// runStatus reads a run for the workflow tool.
func (s *Service) runStatus(ctx context.Context, call *tool.Call, reader access.Principal, runID string) (run Run, err error) {
	if call.Impersonal {
		if reader, err = s.starterOf(ctx, call, runID); err != nil {
			return Run{}, err
		}
	}
	return s.run(ctx, reader, runID)
}

// runForAgent starts a run from within a turn, and returns it once it has stopped or been waited for.
func (s *Service) runForAgent(ctx context.Context, call *tool.Call, slug string, wanted NewRun) (Run, error) {
	if call.Nesting >= MaxNesting {
		return Run{}, fault.New(fault.KindForbidden, "nested_too_deep",
			"this turn is already inside %d runs that agents started, so it cannot start another", MaxNesting)
	}
	id, err := s.start(ctx, call.Principal, slug, wanted, origin{turnID: call.TurnID, nesting: call.Nesting + 1, impersonal: call.Impersonal})
	if err != nil {
		return Run{}, err
	}
	for until := time.Now().Add(runWait); ; {
		run, err := s.run(ctx, call.Principal, id)
		if err != nil || run.Status != Running || time.Now().After(until) {
			return run, err
		}
		select {
		case <-ctx.Done():
			return run, nil
		case <-time.After(runWaitStep):
		}
	}
}
