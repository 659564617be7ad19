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

// admit finds what the starter of a run may do now.
func admit(ctx context.Context, q db.Querier, standing access.StoredIdentity) (access.Caller, error) {
	return access.ReauthenticateWriter(ctx, q, standing, "run")
}

// NewRun is what a run is given.
type NewRun struct {
	Input jsontext.Value `json:"input,omitzero" doc:"An object that fits the workflow's input schema."`
	// ExpectedVersion also fixes the agent, since a version never changes and its number is never used again.
	ExpectedVersion *int `json:"expected_version,omitzero" minimum:"1" doc:"Refuse with 409 unless this is the published version."`
}

// Start begins a run of the published version, and returns its id once it is durable.
func (s *Service) Start(ctx context.Context, p access.Principal, slug string, wanted NewRun) (id string, err error) {
	return s.start(ctx, p, slug, wanted, origin{})
}

// findRunnable returns the published version, if it is the one that the caller expects.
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

func (s *Service) start(ctx context.Context, p access.Principal, slug string, wanted NewRun, from origin) (id string, err error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return "", err
	}
	version, err := findRunnable(ctx, s.db, p, slug, wanted.ExpectedVersion)
	if err != nil {
		return "", err
	}
	g, input, err := s.load(ctx, p, version.Definition, wanted.Input)
	if err != nil {
		return "", err
	}
	if from.impersonal && g.Personal() {
		return "", tool.NotPersonal("run a workflow that reads personal data")
	}
	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		// It may have been deleted, or another version published, while the input was checked.
		_, err := findVersion(ctx, tx, p.TenantID, slug, version.Version)
		if wanted.ExpectedVersion != nil {
			_, err = findRunnable(ctx, tx, p, slug, wanted.ExpectedVersion)
		}
		if err != nil {
			return err
		}
		caller, err := admit(ctx, tx, p.StoredIdentity(version.AgentID))
		if err != nil {
			return err
		}
		if err := makeRoom(ctx, tx, p); err != nil {
			return err
		}
		traced := trace.Start(trace.ChannelWorkflow, slug, caller)
		id = traced.ID
		run := runRow{}
		if err := tx.GetContext(ctx, &run, `
			INSERT INTO workflow_runs (id, tenant_id, slug, version, agent_id, key_id, by_operator, user_id, started_by,
				status, node, started_at, node_since, due_at, size, nesting, turn_id)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $12, 0, 0, $13, $14) RETURNING `+runColumns,
			id, p.TenantID, slug, version.Version, version.AgentID, p.KeyID, p.Operator, p.UserID, actor(p),
			Running, g.Start().ID, traced.StartedAt, from.nesting, from.turnID); err != nil {
			return err
		}
		if err := trace.Save(ctx, tx, traced); err != nil {
			return err
		}
		first := transition{run: &run, graph: g}
		first.advance(Completed, input, "")
		if err := first.commit(ctx, tx); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "workflow.run", run.name())
	})
	s.wakeWorker()
	return id, err
}

func (r *runRow) name() string { return versionName(r.Slug, r.Version) + ", run " + r.ID }

// makeRoom refuses a run past the limits on unfinished ones, and drops the
// oldest finished ones once the tenant's history is full.
func makeRoom(ctx context.Context, tx *db.Tx, p access.Principal) error {
	var active, own, stored, size int64
	err := tx.QueryRowContext(ctx, `
		SELECT COUNT(*), COUNT(*) FILTER (WHERE started_by = $2) FROM workflow_runs WHERE tenant_id = $1 AND finished_at = 0`,
		p.TenantID, actor(p)).Scan(&active, &own)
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
		if dropped, err := dropOldest(ctx, tx, p.TenantID, db.Now()); err != nil || dropped == 0 {
			return err
		}
	}
}
