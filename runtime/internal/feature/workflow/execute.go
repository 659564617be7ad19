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

// commitTimeout bounds the storing of a step, which goes ahead even as the
// replica stops: a result that is lost makes a known outcome unknown.
const commitTimeout = 10 * time.Second

// execute takes a leased run from its last finished step until it ends, has to
// wait, or the replica stops.
func (s *Service) execute(ctx context.Context, run *runRow) error {
	g, err := run.loadGraph(ctx, s.db)
	if err != nil {
		return err
	}
	made, err := s.recall(ctx, run, g)
	if err != nil {
		return err
	}
	for held := true; held; {
		t := &transition{run: run, graph: g}
		if err := s.step(ctx, t, made); err != nil {
			return err
		}
		held = t.step != nil && run.Status == Running && !s.isStopping()
		t.held = held
		if err := s.commit(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) recall(ctx context.Context, run *runRow, g *graph.Graph) (*progress, error) {
	steps, err := findSteps(ctx, s.db, run.ID, true)
	if err != nil {
		return nil, err
	}
	made := newProgress(run.ID, run.UserID, run.StartedAt)
	for _, step := range steps {
		value, err := expression.Decode(step.Output)
		if err != nil {
			return nil, err
		}
		made.add(g.Node(step.Node), value, len(step.Output))
	}
	return made, nil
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

// step tries the present node, and says in t what comes of it. An error means
// that nothing is known, and leaves the run as it is stored.
func (s *Service) step(ctx context.Context, t *transition, made *progress) error {
	switch {
	case t.run.Sent:
		t.doubt("the server stopped while " + t.node().Callee() + " was being called")
		return nil
	case t.run.Status == WaitingApproval: // only its expiry makes it due
		t.fail(fault.New(fault.KindTooSlow, "approval_expired", "nobody decided in time"))
		return nil
	}
	t.run.NodeSince = db.Now()
	caller, err := admit(ctx, s.db, t.run.StoredIdentity)
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		t.fail(refusal)
		return nil
	} else if err != nil {
		return err
	}

	node := t.node()
	value, branch, failure := made.evaluate(ctx, node)
	switch {
	case ctx.Err() != nil:
		t.resume(0)
	case failure != nil:
		t.fail(failure)
	case node.Calls():
		return s.callTool(ctx, t, made, caller, value)
	case node.Type == graph.Approval:
		return t.ask(expression.Text(value))
	default:
		t.finish(made, value, branch)
	}
	return nil
}

func (s *Service) callTool(ctx context.Context, t *transition, made *progress, caller access.Caller, arguments jsontext.Value) error {
	call, failure := s.prepare(ctx, caller, t.node(), arguments)
	var result jsontext.Value
	if failure == nil {
		call.nesting = t.run.Nesting
		if call.changes {
			t.run.Sent = true
			if err := s.commit(ctx, &transition{run: t.run, held: true}); err != nil {
				return err
			}
		}
		result, failure = s.send(ctx, &call)
	}
	switch {
	case failure == nil:
		t.finish(made, result, "")
	case tool.Refused(failure):
		t.fail(failure)
	case call.changes && failure.Code != tool.CodeNotSent:
		t.doubt(failure.Message)
	case ctx.Err() != nil: // no fault of the tool's, so it costs no retry
		t.resume(0)
	case t.run.Failures < t.node().Retries:
		t.retry(failure)
	default:
		t.fail(failure)
	}
	return nil
}

func (t *transition) finish(made *progress, result jsontext.Value, branch string) {
	if failure := made.keep(t.node(), result); failure != nil {
		t.fail(failure)
		return
	}
	t.advance(Completed, result, branch)
}

// ask leaves the run waiting for a decision, until the approval expires.
func (t *transition) ask(message string) error {
	node := t.node()
	expiry := db.At(time.Now().Add(time.Duration(node.ExpiresHours) * time.Hour))
	approval, err := json.Marshal(Approval{Deciders: node.Deciders, Message: message, ExpiresAt: expiry})
	t.run.Status, t.run.Approval, t.run.DueAt = WaitingApproval, string(approval), expiry
	return err
}
