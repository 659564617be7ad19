package workflow

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// commitTimeout limits the write that stores a step. Shutdown does not cancel that write, because
// losing the result of a call with side effects would leave its outcome unknown.
const commitTimeout = 10 * time.Second

// execute continues a leased run after its last finished step. It returns when the run ends or has
// to wait, or when the replica shuts down.
func (s *Service) execute(ctx context.Context, run *runRow) error {
	g, err := run.loadGraph(ctx, s.db)
	if err != nil {
		return err
	}
	prog, err := s.loadProgress(ctx, run, g)
	if err != nil {
		return err
	}
	for {
		t := &transition{run: run, graph: g}
		if err := s.runStep(ctx, t, prog); err != nil {
			return err
		}
		t.keepLease = t.step != nil && run.Status == Running && !s.isStopping()
		if err := s.commit(ctx, t); err != nil || !t.keepLease {
			return err
		}
	}
}

func (s *Service) loadProgress(ctx context.Context, run *runRow, g *graph.Graph) (*progress, error) {
	steps, err := findSteps(ctx, s.db, run.ID, true)
	if err != nil {
		return nil, err
	}
	prog := newProgress(run.ID, run.UserID, run.StartedAt)
	for _, step := range steps {
		value, err := expression.Decode(step.Output)
		if err != nil {
			return nil, err
		}
		prog.addValue(g.Node(step.Node), value, len(step.Output))
	}
	return prog, nil
}

func (s *Service) commit(ctx context.Context, t *transition) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	return s.db.Write(ctx, func(tx *db.Tx) error { return t.commit(ctx, tx) })
}

func (s *Service) isStopping() bool {
	select {
	case <-s.stopping:
		return true
	default:
		return false
	}
}

// runStep attempts the run's current node, and records the outcome in t. If it returns an error
// there is no outcome to commit, and the stored run stays as it is.
func (s *Service) runStep(ctx context.Context, t *transition, prog *progress) error {
	switch {
	case t.run.Sent:
		t.markUnknownOutcome("the server stopped while " + t.node().Callee() + " was being called")
		return nil
	case t.run.Status == WaitingApproval: // such a run becomes due only when its approval expires
		t.fail(fault.New(fault.KindTooSlow, "approval_expired", "nobody decided in time"))
		return nil
	}
	t.run.NodeSince = db.Now()
	caller, err := reauthenticate(ctx, s.db, t.run.StoredIdentity)
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		t.fail(failure)
		return nil
	} else if err != nil {
		return err
	}

	node := t.node()
	value, branch, failure := prog.evaluate(ctx, node)
	switch {
	case ctx.Err() != nil:
		t.schedule(0)
	case failure != nil:
		t.fail(failure)
	case node.IsCall():
		return s.runCall(ctx, t, prog, caller, value)
	case node.Type == graph.Approval:
		return t.requestApproval(expression.Text(value))
	default:
		t.complete(prog, value, branch)
	}
	return nil
}

func (s *Service) runCall(ctx context.Context, t *transition, prog *progress, caller access.Caller, arguments jsontext.Value) error {
	call, failure := s.prepareCall(ctx, caller, t.node(), arguments)
	var result jsontext.Value
	if failure == nil {
		call.nesting = t.run.Nesting
		if call.sideEffects {
			t.run.Sent = true
			if err := s.commit(ctx, &transition{run: t.run, keepLease: true}); err != nil {
				return err
			}
		}
		result, failure = s.sendCall(ctx, &call)
	}
	switch {
	case failure == nil:
		t.complete(prog, result, "")
	case tool.IsRejection(failure):
		t.fail(failure)
	case call.sideEffects && failure.Code != tool.CodeNotSent:
		t.markUnknownOutcome(failure.Message)
	case ctx.Err() != nil: // the worker was interrupted, so this does not use up a retry
		t.schedule(0)
	case t.run.Failures < t.node().Retries:
		t.retry(failure)
	default:
		t.fail(failure)
	}
	return nil
}

func (t *transition) complete(prog *progress, result jsontext.Value, branch string) {
	if failure := prog.addResult(t.node(), result); failure != nil {
		t.fail(failure)
		return
	}
	t.advance(Completed, result, branch)
}

// requestApproval makes the run wait for a decision. The run is next due when the approval expires.
func (t *transition) requestApproval(message string) error {
	node := t.node()
	expiry := db.At(time.Now().Add(time.Duration(node.ExpiresHours) * time.Hour))
	approval, err := json.Marshal(Approval{Deciders: node.Deciders, Message: message, ExpiresAt: expiry})
	t.run.Status, t.run.Approval, t.run.DueAt = WaitingApproval, string(approval), expiry
	return err
}
