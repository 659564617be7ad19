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
	// UnknownOutcome means that a call with side effects was sent, and may or may not have taken effect.
	UnknownOutcome Status = "unknown_outcome"
	Completed      Status = "completed"
	Failed         Status = "failed"
	Cancelled      Status = "cancelled"
	// Skipped marks a step whose result was supplied by a person or assumed by a dry run.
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
	Nesting    int     `db:"nesting"` // depth in a chain of runs that agents started; 0 if a person started this run

	// Node is the next node to execute. Sent is committed before a call with side effects is made, and
	// cleared when its result is stored. A worker that finds Sent set knows that the call was interrupted.
	Node      string  `db:"node"`
	NodeSince db.Time `db:"node_since"`
	Failures  int     `db:"failures"`
	Sent      bool    `db:"sent"`
	Approval  string  `db:"approval"` // the pending Approval as JSON, or empty

	// DueAt is when a worker may next lease the run, or 0 for never. While the run is leased, it is the lease's
	// expiry. Fence rises when the lease is taken or released, and when a person changes the run.
	DueAt db.Time `db:"due_at"`
	Fence int64   `db:"fence"`
}

// A transition is an atomic change to a run. Workers and people both change runs through transitions.
type transition struct {
	run   *runRow
	graph *graph.Graph

	step *Step
	span *trace.Span
	// keepLease makes commit renew the worker's lease. Otherwise commit releases the run until its DueAt.
	keepLease bool
}

func (t *transition) node() *graph.Node { return t.graph.Node(t.run.Node) }

// recordSpan records, for the trace, how an attempt at the current node ended.
func (t *transition) recordSpan(status trace.Status, message string) {
	t.span = &trace.Span{
		Kind: string(t.node().Type), Name: t.run.Node, Status: status, Error: message,
		StartedAt: t.run.NodeSince, Duration: trace.Since(t.run.NodeSince.Std()),
	}
}

func (t *transition) recordStep(status Status, output jsontext.Value) {
	t.step = &Step{
		Node: t.run.Node, Type: t.node().Type, Status: status, Attempts: t.run.Failures + 1,
		StartedAt: t.run.NodeSince, FinishedAt: db.Now(), Output: output,
	}
	t.run.Size += len(output)
}

// advance finishes the current node and follows the branch. If no node follows, the run ends.
func (t *transition) advance(status Status, output jsontext.Value, branch string) {
	t.recordSpan(trace.Completed, "")
	t.recordStep(status, output)
	node := t.node()
	switch next := t.graph.Next(node, branch); {
	case next != nil:
		t.run.Node, t.run.NodeSince, t.run.Failures = next.ID, db.Now(), 0
		t.schedule(0)
	case node.Type == graph.End:
		t.end(Completed, "", "")
	default:
		t.end(Failed, "rejected", rejectionMessage(node))
	}
}

func rejectionMessage(node *graph.Node) string { return "the approval " + node.ID + " was rejected" }

// schedule sets the run to Running, and makes it due after the delay.
func (t *transition) schedule(delay time.Duration) {
	t.run.Status, t.run.DueAt = Running, db.Now().Add(delay)
	t.run.Sent, t.run.Approval, t.run.Reason, t.run.Error = false, "", "", ""
}

// retry schedules another attempt at the current node, with exponential backoff.
func (t *transition) retry(cause *fault.Error) {
	t.recordSpan(trace.Failed, cause.Message)
	t.schedule(time.Second << t.run.Failures)
	t.run.Failures++
}

// markUnknownOutcome pauses the run until a person resolves the call that was sent.
func (t *transition) markUnknownOutcome(cause string) {
	t.recordSpan(trace.Failed, "unknown outcome: "+cause)
	t.run.Status, t.run.DueAt, t.run.Reason = UnknownOutcome, 0, string(UnknownOutcome)
	t.run.Error = cause + "; the call may or may not have taken effect"
}

// fail records the current node as failed, and ends the run.
func (t *transition) fail(cause *fault.Error) {
	t.recordSpan(trace.Failed, cause.Message)
	t.recordStep(Failed, nil)
	t.end(Failed, cause.Code, t.run.Node+": "+cause.Message)
}

func (t *transition) cancel() {
	t.recordSpan(trace.Cancelled, "")
	if t.run.Sent {
		t.recordStep(UnknownOutcome, nil)
	}
	t.end(Cancelled, string(Cancelled), "")
}

func (t *transition) end(status Status, reason, message string) {
	t.run.Status, t.run.Reason, t.run.Error = status, reason, message
	t.run.FinishedAt, t.run.DueAt, t.run.Approval = db.Now(), 0, ""
}

// commit stores the transition. It fails with job.ErrLeaseLost if the run has meanwhile been
// cancelled, or taken over by another worker after the lease expired.
func (t *transition) commit(ctx context.Context, tx *db.Tx) error {
	r, fence := t.run, t.run.Fence
	if t.keepLease {
		r.DueAt = db.Now().Add(leaseLength)
	} else {
		fence++ // a lease renewal still in flight must not overwrite DueAt
	}
	err := job.Fenced(ctx, tx, `
		UPDATE workflow_runs SET status = $3, node = $4, node_since = $5, failures = $6, sent = $7, approval = $8,
			size = $9, reason = $10, error = $11, finished_at = $12, due_at = $13, fence = $14
		WHERE id = $1 AND fence = $2`,
		r.ID, r.Fence, r.Status, r.Node, r.NodeSince, r.Failures, r.Sent, r.Approval,
		r.Size, r.Reason, text.Truncate(r.Error, maxErrorBytes), r.FinishedAt, r.DueAt, fence)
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
	runTrace := &trace.Trace{TenantID: r.TenantID, ID: r.ID}
	if t.span != nil {
		if err := trace.AddSpan(ctx, tx, runTrace, *t.span); err != nil {
			return err
		}
	}
	if r.FinishedAt == 0 {
		return nil
	}
	runTrace.Status, runTrace.Reason, runTrace.Error = traceStatus[r.Status], r.Reason, r.Error
	runTrace.Duration = trace.Since(r.StartedAt.Std())
	return trace.Save(ctx, tx, runTrace)
}

var traceStatus = map[Status]trace.Status{Completed: trace.Completed, Failed: trace.Failed, Cancelled: trace.Cancelled}

func (r *runRow) loadGraph(ctx context.Context, q db.Querier) (*graph.Graph, error) {
	version, err := findVersion(ctx, q, r.TenantID, r.Slug, r.Version)
	if err != nil {
		return nil, err
	}
	return graph.Load(version.Definition)
}
