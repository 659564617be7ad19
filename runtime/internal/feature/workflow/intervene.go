package workflow

import (
	"context"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

const maxCommentLength = 2000

// Decision is a person's answer to an approval. It names the node, so that an answer which is sent
// twice cannot also decide the run's next approval.
type Decision struct {
	Node    string `json:"node" doc:"The approval node that is being answered."`
	Comment string `json:"comment,omitempty" doc:"Shown to whoever started the run."`
}

// approvalResult is the result of an approval node.
type approvalResult struct {
	Approved bool   `json:"approved"`
	By       string `json:"by"`
	Comment  string `json:"comment"`
}

func (r approvalResult) branch() string {
	if r.Approved {
		return graph.Approved
	}
	return graph.Rejected
}

// Decide approves or rejects the approval that a run is waiting for.
func (s *Service) Decide(ctx context.Context, p access.Principal, id string, approved bool, decision Decision) (Run, error) {
	if utf8.RuneCountInString(decision.Comment) > maxCommentLength {
		return Run{}, fault.Invalid("the comment is longer than %d characters", maxCommentLength)
	}
	result, action := approvalResult{Approved: approved, By: actorName(p), Comment: decision.Comment}, "workflow.reject"
	if approved {
		action = "workflow.approve"
	}
	return s.intervene(ctx, p, id, action, func(t *transition) error {
		if err := t.run.checkWaitingAt(WaitingApproval, decision.Node); err != nil {
			return err
		}
		switch approval := t.run.approval(); {
		case !t.run.canDecide(p) && t.run.isStarter(p) && !approval.AllowSelf:
			return fault.Forbidden("whoever started a run may not decide on it; ask %s", approval.Deciders)
		case !t.run.canDecide(p):
			return fault.Forbidden("only %s may decide this", approval.Deciders)
		case approval.ExpiresAt <= db.Now():
			return fault.Conflict("the approval has expired")
		}
		output, err := json.Marshal(result)
		t.advance(Completed, output, result.branch())
		return err
	})
}

// Resolution is a person's choice of what to do about a call whose outcome is unknown.
type Resolution struct {
	Node   string         `json:"node" doc:"The node whose outcome is unknown."`
	Action string         `json:"action" enum:"retry,skip,fail" doc:"retry sends the call again, skip goes on without it, and fail ends the run."`
	Result jsontext.Value `json:"result,omitzero" doc:"For skip: what later nodes see as the step's result. {} if left out."`
	// Attempt prevents a resolution that was meant for one attempt from applying to a later attempt.
	Attempt int `json:"attempt,omitzero" minimum:"1" doc:"Refuse with 409 unless the run waits at this attempt."`
}

// Resolve retries, skips or fails a step whose outcome is unknown. Retrying and skipping continue
// the run in the starter's name, so an admin who is not the starter may only fail it.
func (s *Service) Resolve(ctx context.Context, p access.Principal, id string, resolution Resolution) (Run, error) {
	return s.intervene(ctx, p, id, "workflow.resolve_"+resolution.Action, func(t *transition) error {
		if err := t.run.checkWaitingAt(UnknownOutcome, resolution.Node); err != nil {
			return err
		}
		switch {
		case !t.run.canReadData(p) && (resolution.Action != "fail" || !p.Scopes.Has(access.OperatorAdmin)):
			return fault.Forbidden("only whoever started the run, or the gateway token, may retry or skip a step; an admin may fail it")
		case resolution.Attempt != 0 && resolution.Attempt != t.run.Failures+1:
			return fault.Conflict("the call has been sent again since attempt %d; find out what became of attempt %d", resolution.Attempt, t.run.Failures+1)
		case resolution.Result != nil && resolution.Action != "skip":
			return fault.Invalid("a result goes only with skip")
		}
		switch resolution.Action {
		case "retry":
			t.schedule(0)
			t.run.Failures++
		case "skip":
			if resolution.Result == nil {
				resolution.Result = jsontext.Value("{}")
			}
			if _, err := decodeResult(resolution.Result, t.run.Size); err != nil {
				return err
			}
			t.advance(Skipped, resolution.Result, "")
		case "fail":
			t.recordStep(UnknownOutcome, nil)
			t.end(Failed, t.run.Reason, t.run.Error)
		default:
			return fault.Invalid("action must be retry, skip or fail")
		}
		return nil
	})
}

// Cancel ends a run. The caller must be its starter or an admin. No further step starts, and a step
// in flight is cancelled within seconds.
func (s *Service) Cancel(ctx context.Context, p access.Principal, id string) (Run, error) {
	return s.intervene(ctx, p, id, "workflow.cancel", func(t *transition) error {
		if !t.run.canReadData(p) {
			if err := p.Require(access.OperatorAdmin); err != nil {
				return err
			}
		}
		t.cancel()
		return nil
	})
}

func (r *runRow) checkWaitingAt(status Status, node string) error {
	switch {
	case r.Status != status:
		return fault.Conflict("the run is %s, not %s", r.Status, status)
	case r.Node != node:
		return fault.Conflict("the run waits at %q, not at %.64q", r.Node, node)
	}
	return nil
}

// intervene applies a person's change to an unfinished run. It raises the fence, so a worker that
// is executing the run loses its lease. If change fails, all of this is rolled back.
func (s *Service) intervene(ctx context.Context, p access.Principal, id, action string, change func(*transition) error) (Run, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Run{}, err
	}
	var run runRow
	err := s.db.Write(ctx, func(tx *db.Tx) (err error) {
		if _, err := tx.ExecContext(ctx, `UPDATE workflow_runs SET fence = fence + 1 WHERE tenant_id = $1 AND id = $2`, p.TenantID, id); err != nil {
			return err
		}
		if run, err = findRun(ctx, tx, p, id); err != nil {
			return err
		}
		if run.FinishedAt != 0 {
			return fault.Conflict("the run has already ended: it is %s", run.Status)
		}
		t, target := transition{run: &run}, run.auditTarget()+", node "+run.Node
		if t.graph, err = run.loadGraph(ctx, tx); err != nil {
			return err
		}
		if err := change(&t); err != nil {
			return err
		}
		if err := t.commit(ctx, tx); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, action, target)
	})
	if err != nil {
		return Run{}, err
	}
	s.wakeWorker()
	return run.view(p), nil
}
