package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// reservedSlugs would collide with fixed routes under /v1/workflows/.
var reservedSlugs = []string{"approvals", "node-types", "runs", "validate"}

func checkSlug(slug string) error {
	if slices.Contains(reservedSlugs, slug) {
		return fault.Invalid("the slug %q is reserved; choose another", slug)
	}
	return text.CheckSlug("slug", slug)
}

// Create stores the first draft of a workflow, if it is valid.
func (s *Service) Create(ctx context.Context, p access.Principal, slug string, definition jsontext.Value) (Summary, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Summary{}, err
	}
	return s.create(ctx, access.Caller{Principal: p}, slug, definition)
}

func (s *Service) create(ctx context.Context, author access.Caller, slug string, definition jsontext.Value) (Summary, error) {
	p := author.Principal
	return s.saveDraft(ctx, author, slug, definition, "workflow.create", func(tx *db.Tx) error {
		if existing, err := findDraft(ctx, tx, p, slug); err == nil {
			return fault.Conflict("the workflow %q already exists, at version %d; update its draft, or choose another slug", slug, existing.Version)
		} else if !fault.Is(err, fault.KindNotFound) {
			return err
		}
		var count int
		err := tx.GetContext(ctx, &count, `SELECT COUNT(*) FROM workflows WHERE tenant_id = $1 AND deleted_at = 0`, p.TenantID)
		if count >= MaxWorkflows {
			return fault.Conflict("the workspace has %d workflows, which is the limit; an admin can delete some", count)
		}
		return err
	})
}

// Update replaces a draft. It fails with a conflict unless the draft is at the expected version.
func (s *Service) Update(ctx context.Context, p access.Principal, slug string, expected int, definition jsontext.Value) (Summary, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Summary{}, err
	}
	return s.update(ctx, access.Caller{Principal: p}, slug, expected, definition)
}

func (s *Service) update(ctx context.Context, author access.Caller, slug string, expected int, definition jsontext.Value) (Summary, error) {
	return s.saveDraft(ctx, author, slug, definition, "workflow.update", func(tx *db.Tx) error {
		_, err := findDraftAt(ctx, tx, author.Principal, slug, expected)
		return err
	})
}

// findDraftAt returns the draft if it is still at the given version, and a conflict otherwise.
func findDraftAt(ctx context.Context, tx *db.Tx, p access.Principal, slug string, version int) (draftRow, error) {
	draft, err := findDraft(ctx, tx, p, slug)
	if err == nil && draft.Version != version {
		err = fault.New(fault.KindConflict, db.CodeVersionConflict,
			"conflict: the draft of %q is at version %d, not %d; get it again and look at what changed", slug, draft.Version, version)
	}
	return draft, err
}

// saveDraft validates and stores a definition. precheck runs first in the transaction, and may abort it.
func (s *Service) saveDraft(ctx context.Context, author access.Caller, slug string, definition jsontext.Value, action string, precheck func(*db.Tx) error) (stored Summary, err error) {
	if err := checkSlug(slug); err != nil {
		return Summary{}, err
	}
	p := author.Principal
	g, problems, err := s.checkWithCPU(ctx, author, definition)
	if err := cmp.Or(err, problems.Err()); err != nil {
		return Summary{}, err
	}
	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		if err := precheck(tx); err != nil {
			return err
		}
		err := tx.GetContext(ctx, &stored, `
			INSERT INTO workflows (tenant_id, slug, name, description, version, updated_by, updated_at, definition, source)
			VALUES ($1, $2, $3, $4, 1, $5, $6, $7, $8)
			ON CONFLICT (tenant_id, slug) DO UPDATE SET
				name = excluded.name, description = excluded.description, version = workflows.version + 1, requested_by = '',
				updated_by = excluded.updated_by, updated_at = excluded.updated_at, deleted_at = 0,
				definition = excluded.definition, source = excluded.source
			RETURNING `+summaryColumns,
			p.TenantID, slug, g.Name, g.Description, actorName(p), db.Now(), string(g.JSON), g.Source)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, action, versionName(slug, stored.Version))
	})
	return stored, err
}

// Delete removes a workflow and all its versions, but keeps its finished runs. It fails if a run is
// unfinished. The precondition applies to the draft's version.
func (s *Service) Delete(ctx context.Context, p access.Principal, slug string, precondition db.Precondition) error {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return err
	}
	return tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		draft, err := findDraft(ctx, tx, p, slug)
		if err != nil {
			return err
		}
		if err := precondition.Check(tx, slug, int64(draft.Version)); err != nil {
			return err
		}
		var active int
		err = tx.GetContext(ctx, &active, `SELECT COUNT(*) FROM workflow_runs WHERE tenant_id = $1 AND finished_at = 0 AND slug = $2`, p.TenantID, slug)
		if err != nil {
			return err
		}
		if active > 0 {
			return fault.Conflict("%q has unfinished runs (%d); cancel them first", slug, active)
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM workflow_versions WHERE tenant_id = $1 AND slug = $2`, p.TenantID, slug); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			UPDATE workflows SET deleted_at = $3, published_version = 0, name = '', description = '', definition = '', source = ''
			WHERE tenant_id = $1 AND slug = $2`, p.TenantID, slug, db.Now()); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "workflow.delete", slug)
	})
}
