package workflow

import (
	"context"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// Run is one caller's view of a run. Only the starter and the operator get its input, results and error.
// Admins see that it ran, and which steps it took. So does an approver, while the run waits for their decision.
type Run struct {
	ID         string         `json:"id" doc:"Also the id of its trace."`
	Slug       string         `json:"slug"`
	Version    int            `json:"version"`
	Status     Status         `json:"status" enum:"running,waiting_approval,unknown_outcome,completed,failed,cancelled"`
	Node       string         `json:"node" doc:"Where it is, or where it ended."`
	Attempt    int            `json:"attempt,omitzero" doc:"Which try at the node has an unknown outcome, from 1."`
	Reason     string         `json:"reason,omitempty" doc:"A code for why it stopped."`
	StartedBy  string         `json:"started_by"`
	StartedAt  db.Time        `json:"started_at"`
	FinishedAt db.Time        `json:"finished_at,omitzero"`
	Approval   *Approval      `json:"approval,omitzero" doc:"What it waits for."`
	Error      string         `json:"error,omitempty"`
	Input      jsontext.Value `json:"input,omitzero"`
	Output     jsontext.Value `json:"output,omitzero"`
	Steps      []Step         `json:"steps,omitempty" doc:"The steps that have ended, in order."`
}

// Step records how one node of a run ended.
type Step struct {
	Node       string         `json:"node" db:"node"`
	Type       graph.Type     `json:"type" db:"type"`
	Status     Status         `json:"status" db:"status" enum:"completed,skipped,failed,unknown_outcome"`
	Attempts   int            `json:"attempts" db:"attempts"`
	StartedAt  db.Time        `json:"started_at" db:"started_at"`
	FinishedAt db.Time        `json:"finished_at" db:"finished_at"`
	Output     jsontext.Value `json:"output,omitzero" db:"-"`
}

// Approval is the decision that a run is waiting for.
type Approval struct {
	graph.Deciders

	Message   string  `json:"message"`
	ExpiresAt db.Time `json:"expires_at"`
}

// RunFilter narrows a list of runs; an empty field matches all.
type RunFilter struct {
	db.Page

	Slug   string `query:"slug"`
	Status Status `query:"status" enum:"running,waiting_approval,unknown_outcome,completed,failed,cancelled"`
}

// RunList is a page of runs, newest first, without their steps, input or output.
type RunList struct {
	Runs       []Run  `json:"runs"`
	NextCursor string `json:"next_cursor,omitempty"`
}

var errNoRun = fault.NotFound("run not found")

// isStarter reports whether p is the user who started the run, or holds the key that started it.
func (r *runRow) isStarter(p access.Principal) bool {
	return (r.UserID != "" && r.UserID == p.UserID) || (r.KeyID != "" && r.KeyID == p.KeyID)
}

// canReadData reports whether p may read the run's input, results and error. The gateway token may
// read every run through the API. The workflow tool drops operator scopes, so there the token reads
// only its own runs: a model must not see everyone's.
func (r *runRow) canReadData(p access.Principal) bool {
	return r.isStarter(p) || (p.Operator && (r.Operator || p.Scopes.Has(access.OperatorRead)))
}

// isVisibleTo reports whether p may know that the run exists.
func (r *runRow) isVisibleTo(p access.Principal) bool {
	return r.canReadData(p) || p.Role.AtLeast(access.Admin) || r.canDecide(p)
}

func (r *runRow) approval() (approval *Approval) {
	if json.Unmarshal([]byte(r.Approval), &approval) != nil {
		return nil // the run is not waiting for an approval
	}
	return approval
}

// canDecide reports whether the run is waiting for an approval that p may decide.
func (r *runRow) canDecide(p access.Principal) bool {
	approval := r.approval()
	switch {
	case approval == nil:
		return false
	case p.Operator:
		return true
	case r.isStarter(p) && !approval.AllowSelf:
		return false
	}
	return slices.Contains(approval.Approvers, p.UserID) || (approval.Role != "" && p.Role.AtLeast(approval.Role))
}

func (r *runRow) view(p access.Principal) Run {
	run := Run{
		ID: r.ID, Slug: r.Slug, Version: r.Version, Status: r.Status, Node: r.Node, Reason: r.Reason,
		StartedBy: r.StartedBy, StartedAt: r.StartedAt, FinishedAt: r.FinishedAt,
	}
	if r.Status == UnknownOutcome {
		run.Attempt = r.Failures + 1
	}
	if r.canReadData(p) {
		run.Error = r.Error
	}
	// An approval's message may contain the starter's data, so an approver gets it through the API but not through MCP.
	if r.canReadData(p) || (r.canDecide(p) && p.Scopes.Has(access.OperatorRead)) {
		run.Approval = r.approval()
	}
	return run
}

// Runs lists the caller's runs or, for an admin, the tenant's.
func (s *Service) Runs(ctx context.Context, p access.Principal, filter RunFilter) (RunList, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return RunList{}, err
	}
	return s.listRuns(ctx, p, filter)
}

func (s *Service) listRuns(ctx context.Context, p access.Principal, filter RunFilter) (RunList, error) {
	var rows []runRow
	err := s.db.SelectContext(ctx, &rows, `
		SELECT `+runColumns+` FROM workflow_runs
		WHERE tenant_id = $1 AND ($2 OR (user_id <> '' AND user_id = $3) OR (key_id <> '' AND key_id = $4))
			AND ($5 = '' OR slug = $5) AND ($6 = '' OR status = $6) AND id < $7
		ORDER BY id DESC LIMIT $8`,
		p.TenantID, p.Role.AtLeast(access.Admin), p.UserID, p.KeyID, filter.Slug, filter.Status, filter.Before(), filter.QueryLimit())
	rows, next := db.TrimPage(filter.Page, rows, func(r runRow) string { return r.ID })
	return RunList{Runs: views(p, rows), NextCursor: next}, err
}

// Approvals lists the runs that are waiting for an approval that p may decide.
func (s *Service) Approvals(ctx context.Context, p access.Principal) (RunList, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return RunList{}, err
	}
	var rows []runRow
	err := s.db.SelectContext(ctx, &rows, `
		SELECT `+runColumns+` FROM workflow_runs WHERE tenant_id = $1 AND finished_at = 0 AND status = $2 ORDER BY id DESC`,
		p.TenantID, WaitingApproval)
	return RunList{Runs: views(p, slices.DeleteFunc(rows, func(r runRow) bool { return !r.canDecide(p) }))}, err
}

func views(p access.Principal, rows []runRow) []Run {
	runs := make([]Run, len(rows))
	for i := range rows {
		runs[i] = rows[i].view(p)
	}
	return runs
}

// Run returns a run with its steps. It first waits up to maxWait for the run to end or to need a person.
func (s *Service) Run(ctx context.Context, p access.Principal, id string, maxWait time.Duration) (Run, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Run{}, err
	}
	deadline := time.After(maxWait)
	for pause := 2 * time.Millisecond; maxWait > 0; pause = min(pause*3/2, 250*time.Millisecond) {
		if row, err := findRun(ctx, s.db, p, id); err != nil || row.Status != Running {
			break
		}
		select {
		case <-time.After(pause):
		case <-deadline:
			maxWait = 0
		case <-s.stopping:
			maxWait = 0
		}
	}
	return s.readRun(ctx, p, id)
}

func (s *Service) readRun(ctx context.Context, p access.Principal, id string) (run Run, err error) {
	err = s.db.Snapshot(ctx, func(q db.Querier) error {
		row, err := findRun(ctx, q, p, id)
		if err != nil {
			return err
		}
		run = row.view(p)
		run.Steps, err = findSteps(ctx, q, id, row.canReadData(p))
		return err
	})
	for i := range run.Steps {
		switch step := &run.Steps[i]; step.Type {
		case graph.Start:
			run.Input, step.Output = step.Output, nil
		case graph.End:
			run.Output, step.Output = step.Output, nil
		}
	}
	return run, err
}

func findRun(ctx context.Context, q db.Querier, p access.Principal, id string) (row runRow, err error) {
	err = q.GetContext(ctx, &row, `SELECT `+runColumns+` FROM workflow_runs WHERE tenant_id = $1 AND id = $2`, p.TenantID, id)
	if err == nil && !row.isVisibleTo(p) {
		return runRow{}, errNoRun
	}
	return row, db.OrNotFound(err, "%v", errNoRun)
}

func findSteps(ctx context.Context, q db.Querier, runID string, withOutput bool) ([]Step, error) {
	var rows []struct {
		Step

		Stored string `db:"output"`
	}
	err := q.SelectContext(ctx, &rows, `
		SELECT node, type, status, attempts, started_at, finished_at, CASE WHEN $2 THEN output ELSE '' END AS output
		FROM workflow_steps WHERE run_id = $1 ORDER BY position`, runID, withOutput)
	steps := make([]Step, len(rows))
	for i, row := range rows {
		if steps[i] = row.Step; row.Stored != "" {
			steps[i].Output = jsontext.Value(row.Stored)
		}
	}
	return steps, err
}
