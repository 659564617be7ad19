package workflow

import (
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/job"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// Status is the state of a run, or how a step ended.
type Status string

// The statuses.
const (
	Running         Status = "running"
	WaitingApproval Status = "waiting_approval"
	// UnknownOutcome follows a call with side effects that was sent and never answered.
	UnknownOutcome Status = "unknown_outcome"
	Completed      Status = "completed"
	Failed         Status = "failed"
	Cancelled      Status = "cancelled"
	// Skipped is a step whose result was not the tool's own.
	Skipped Status = "skipped"
)

const runColumns = `id, tenant_id, slug, version, agent_id, key_id, by_operator, user_id, started_by, started_at, finished_at,
	status, node, node_since, failures, sent, due_at, fence, size, reason, error, approval, nesting`

// runRow is a run as it is stored.
type runRow struct {
	access.StoredIdentity

	ID         string  `db:"id"`
	Slug       string  `db:"slug"`
	Version    int     `db:"version"`
	UserID     string  `db:"user_id"`
	StartedBy  string  `db:"started_by"`
	StartedAt  db.Time `db:"started_at"`
	FinishedAt db.Time `db:"finished_at"`
	Status     Status  `db:"status"`
	Size       int     `db:"size"`
	Reason     string  `db:"reason"`
	Error      string  `db:"error"`
	Nesting    int     `db:"nesting"` // how many runs that agents started lead to this one, itself included

	// Node is the step to take next. Sent is committed before a call with side
	// effects leaves, and cleared together with its result.
	Node      string  `db:"node"`
	NodeSince db.Time `db:"node_since"`
	Failures  int     `db:"failures"`
	Sent      bool    `db:"sent"`
	Approval  string  `db:"approval"` // an Approval as JSON, while it waits for one

	DueAt db.Time `db:"due_at"`
	Fence int64   `db:"fence"`
}

// A transition is a change to a run, which commits whole or not at all. A worker
// and a person move a run by the same ones.
type transition struct {
	run   *runRow
	graph *graph.Graph

	step *Step
	span *trace.Span
	// held keeps the worker's lease. Without it, the run is let go until its DueAt.
	held bool
}

func (t *transition) node() *graph.Node { return t.graph.Node(t.run.Node) }

// attempt notes how a try at the present node ended, for the trace.
func (t *transition) attempt(status trace.Status, message string) {
	t.span = &trace.Span{
		Kind: string(t.node().Type), Name: t.run.Node, Status: status, Error: message,
		StartedAt: t.run.NodeSince, Duration: trace.Since(t.run.NodeSince.Std()),
	}
}

func (t *transition) record(status Status, output jsontext.Value) {
	t.step = &Step{
		Node: t.run.Node, Type: t.node().Type, Status: status, Attempts: t.run.Failures + 1,
		StartedAt: t.run.NodeSince, FinishedAt: db.Now(), Output: output,
	}
	t.run.Size += len(output)
}

// advance finishes the present node, and follows the branch.
func (t *transition) advance(status Status, output jsontext.Value, branch string) {
	t.attempt(trace.Completed, "")
	t.record(status, output)
	node := t.node()
	switch next := t.graph.Next(node, branch); {
	case next != nil:
		t.run.Node, t.run.NodeSince, t.run.Failures = next.ID, db.Now(), 0
		t.resume(0)
	case node.Type == graph.End:
		t.end(Completed, "", "")
	default:
		t.end(Failed, "rejected", rejected(node))
	}
}

func rejected(node *graph.Node) string { return "the approval " + node.ID + " was rejected" }

// resume makes the run due after the delay.
func (t *transition) resume(delay time.Duration) {
	t.run.Status, t.run.DueAt = Running, db.Now().Add(delay)
	t.run.Sent, t.run.Approval, t.run.Reason, t.run.Error = false, "", "", ""
}

// retry tries the present node again later.
func (t *transition) retry(cause *fault.Error) {
	t.attempt(trace.Failed, cause.Message)
	t.resume(time.Second << t.run.Failures)
	t.run.Failures++
}

// doubt stops the run until a person says what became of the call that was sent.
func (t *transition) doubt(cause string) {
	t.attempt(trace.Failed, "unknown outcome: "+cause)
	t.run.Status, t.run.DueAt, t.run.Reason = UnknownOutcome, 0, string(UnknownOutcome)
	t.run.Error = cause + "; the call may or may not have taken effect"
}

// fail ends the run at the present node.
func (t *transition) fail(cause *fault.Error) {
	t.attempt(trace.Failed, cause.Message)
	t.record(Failed, nil)
	t.end(Failed, cause.Code, t.run.Node+": "+cause.Message)
}

func (t *transition) cancel() {
	t.attempt(trace.Cancelled, "")
	if t.run.Sent {
		t.record(UnknownOutcome, nil)
	}
	t.end(Cancelled, string(Cancelled), "")
}

func (t *transition) end(status Status, reason, message string) {
	t.run.Status, t.run.Reason, t.run.Error = status, reason, message
	t.run.FinishedAt, t.run.DueAt, t.run.Approval = db.Now(), 0, ""
}

// commit stores the transition. It fails with job.ErrLeaseLost if the run was
// cancelled, or taken over when its lease ran out.
func (t *transition) commit(ctx context.Context, tx *db.Tx) error {
	r, fence := t.run, t.run.Fence
	if t.held {
		r.DueAt = db.Now().Add(lease)
	} else {
		fence++ // so that a late renewal of the lease changes nothing
	}
	err := job.Fenced(ctx, tx, `
		UPDATE workflow_runs SET status = $3, node = $4, node_since = $5, failures = $6, sent = $7, approval = $8,
			size = $9, reason = $10, error = $11, finished_at = $12, due_at = $13, fence = $14
		WHERE id = $1 AND fence = $2`,
		r.ID, r.Fence, r.Status, r.Node, r.NodeSince, r.Failures, r.Sent, r.Approval,
		r.Size, r.Reason, text.Clip(r.Error, 2000), r.FinishedAt, r.DueAt, fence)
	if err != nil {
		return err
	}
	return t.commitHistory(ctx, tx)
}

func (t *transition) commitHistory(ctx context.Context, tx *db.Tx) error {
	r := t.run
	if step := t.step; step != nil {
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO workflow_steps (run_id, node, position, type, status, attempts, started_at, finished_at, output)
			VALUES ($1, $2, (SELECT COUNT(*) FROM workflow_steps WHERE run_id = $1), $3, $4, $5, $6, $7, $8)`,
			r.ID, step.Node, step.Type, step.Status, step.Attempts, step.StartedAt, step.FinishedAt, string(step.Output)); err != nil {
			return err
		}
	}
	traced := &trace.Trace{TenantID: r.TenantID, ID: r.ID}
	if t.span != nil {
		if err := trace.AddSpan(ctx, tx, traced, *t.span); err != nil {
			return err
		}
	}
	if r.FinishedAt == 0 {
		return nil
	}
	traced.Status, traced.Reason, traced.Error = traceStatus[r.Status], r.Reason, r.Error
	traced.Duration = trace.Since(r.StartedAt.Std())
	return trace.Save(ctx, tx, traced)
}

var traceStatus = map[Status]trace.Status{Completed: trace.Completed, Failed: trace.Failed, Cancelled: trace.Cancelled}

func (r *runRow) loadGraph(ctx context.Context, q db.Querier) (*graph.Graph, error) {
	version, err := findVersion(ctx, q, r.TenantID, r.Slug, r.Version)
	if err != nil {
		return nil, err
	}
	return graph.Load(version.Definition)
}
