package workflow

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// reauthenticate loads an identity's current permissions. It fails if that identity may no longer run workflows.
func reauthenticate(ctx context.Context, q db.Querier, identity access.StoredIdentity) (access.Caller, error) {
	return access.ReauthenticateWriter(ctx, q, identity, "run")
}

// StartRequest holds the arguments of Start.
type StartRequest struct {
	Input jsontext.Value `json:"input,omitzero" doc:"An object that fits the workflow's input schema."`
	// ExpectedVersion pins the agent too: a version keeps its agent, and its number is never reused.
	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"1" doc:"Refuse with 409 unless this is the published version."`
}

// Start starts a run of the published version, and returns the run's id once it is committed.
func (s *Service) Start(ctx context.Context, p access.Principal, slug string, req StartRequest) (id string, err error) {
	return s.start(ctx, p, slug, req, runOrigin{})
}

// findRunnable returns the published version. If expected is set, any other version is a conflict.
func findRunnable(ctx context.Context, q db.Querier, p access.Principal, slug string, expected *int) (versionRow, error) {
	switch draft, err := findDraft(ctx, q, p, slug); {
	case err != nil:
		return versionRow{}, err
	case draft.PublishedVersion == 0:
		return versionRow{}, fault.New(fault.KindConflict, "not_published", "%q has no published version; an admin can publish its draft", slug)
	case expected != nil && *expected != draft.PublishedVersion:
		return versionRow{}, fault.New(fault.KindConflict, db.CodeVersionConflict,
			"conflict: the published version of %q is %d, not %d; nothing was run, so look at what it does now", slug, draft.PublishedVersion, *expected)
	default:
		return findVersion(ctx, q, p.TenantID, slug, draft.PublishedVersion)
	}
}

func (s *Service) start(ctx context.Context, p access.Principal, slug string, req StartRequest, origin runOrigin) (id string, err error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return "", err
	}
	version, err := findRunnable(ctx, s.db, p, slug, req.ExpectedVersion)
	if err != nil {
		return "", err
	}
	g, input, err := s.loadWithInput(ctx, p, version.Definition, req.Input)
	if err != nil {
		return "", err
	}
	if origin.impersonal && g.ReadsPersonal() {
		return "", tool.ImpersonalError("run a workflow that reads personal data")
	}
	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		// The workflow may have been deleted or published again while the input was being checked.
		_, err := findVersion(ctx, tx, p.TenantID, slug, version.Version)
		if req.ExpectedVersion != nil {
			_, err = findRunnable(ctx, tx, p, slug, req.ExpectedVersion)
		}
		if err != nil {
			return err
		}
		caller, err := reauthenticate(ctx, tx, p.StoredIdentity(version.AgentID))
		if err != nil {
			return err
		}
		if err := enforceRunLimits(ctx, tx, p); err != nil {
			return err
		}
		runTrace := trace.Start(trace.ChannelWorkflow, slug, caller)
		id = runTrace.ID
		run := runRow{}
		if err := tx.GetContext(ctx, &run, `
			INSERT INTO workflow_runs (id, tenant_id, slug, version, agent_id, key_id, by_operator, user_id, started_by,
				status, node, started_at, node_since, due_at, size, nesting, turn_id)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $12, 0, 0, $13, $14) RETURNING `+runColumns,
			id, p.TenantID, slug, version.Version, version.AgentID, p.KeyID, p.Operator, p.UserID, actorName(p),
			Running, g.Start().ID, runTrace.StartedAt, origin.nesting, origin.turnID); err != nil {
			return err
		}
		if err := trace.Save(ctx, tx, runTrace); err != nil {
			return err
		}
		first := transition{run: &run, graph: g}
		first.advance(Completed, input, "")
		if err := first.commit(ctx, tx); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "workflow.run", run.auditTarget())
	})
	s.wakeWorker()
	return id, err
}

func (r *runRow) auditTarget() string { return versionName(r.Slug, r.Version) + ", run " + r.ID }

// enforceRunLimits fails if the user or the tenant has too many unfinished runs. If the tenant's
// history is full, it deletes the oldest finished runs.
func enforceRunLimits(ctx context.Context, tx *db.Tx, p access.Principal) error {
	var active, own, stored, size int64
	err := tx.QueryRowContext(ctx, `
		SELECT COUNT(*), COUNT(*) FILTER (WHERE started_by = $2) FROM workflow_runs WHERE tenant_id = $1 AND finished_at = 0`,
		p.TenantID, actorName(p)).Scan(&active, &own)
	if err != nil {
		return err
	}
	if active >= MaxActiveRuns || own >= MaxActiveRunsByUser {
		return fault.New(fault.KindConflict, "too_many_runs",
			"there may be %d unfinished runs for one user and %d for a workspace; wait for some, or cancel them", MaxActiveRunsByUser, MaxActiveRuns)
	}
	for {
		err := tx.QueryRowContext(ctx, `
			SELECT COUNT(*), COALESCE(SUM(size), 0) FROM workflow_runs WHERE tenant_id = $1 AND finished_at > 0`, p.TenantID).Scan(&stored, &size)
		if err != nil || (stored < MaxStoredRuns && size < MaxStoredBytes) {
			return err
		}
		if deleted, err := deleteOldestRuns(ctx, tx, p.TenantID, db.Now()); err != nil || deleted == 0 {
			return err
		}
	}
}
