package workflow

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/db"
	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/workflow/graph"
)

// admit finds what the starter of a run may do now.
func admit(ctx context.Context, q db.Querier, standing access.Standing) (access.Caller, error) {
	return access.Readmit(ctx, q, standing, "run")
}

// Start begins a run of the published version, and returns its id once it is durable.
func (s *Service) Start(ctx context.Context, p access.Principal, slug string, input jsontext.Value) (id string, err error) {
	return s.start(ctx, p, slug, input, origin{})
}

func (s *Service) start(ctx context.Context, p access.Principal, slug string, input jsontext.Value, from origin) (id string, err error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return "", err
	}
	draft, err := findDraft(ctx, s.db, p, slug)
	if err != nil {
		return "", err
	}
	if draft.PublishedVersion == 0 {
		return "", fault.New(fault.KindConflict, "not_published", "%q has no published version; an admin can publish its draft", slug)
	}
	version, err := findVersion(ctx, s.db, p.TenantID, slug, draft.PublishedVersion)
	if err != nil {
		return "", err
	}
	g, err := graph.Load(version.Definition)
	if err != nil {
		return "", err
	}
	if from.impersonal && g.Personal() {
		return "", tool.NotPersonal("run a workflow that reads personal data")
	}
	if input, err = g.Input(input); err != nil {
		return "", err
	}
	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		// It may have been deleted while the input was checked.
		if _, err := findVersion(ctx, tx, p.TenantID, slug, version.Version); err != nil {
			return err
		}
		caller, err := admit(ctx, tx, p.Standing(version.AgentID))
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
