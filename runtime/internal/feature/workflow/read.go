package workflow

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

const summaryColumns = `slug, name, description, version, published_version, requested_by, updated_by, updated_at`

// Summary is a workflow without its definitions.
type Summary struct {
	Slug             string  `json:"slug" db:"slug"`
	Name             string  `json:"name" db:"name"`
	Description      string  `json:"description" db:"description"`
	Version          int     `json:"version" db:"version" doc:"The draft's version, which each edit raises."`
	PublishedVersion int     `json:"published_version,omitzero" db:"published_version" doc:"The version that runs."`
	RequestedBy      string  `json:"publish_requested_by,omitempty" db:"requested_by" doc:"Who asked for this draft to be published."`
	UpdatedBy        string  `json:"updated_by" db:"updated_by"`
	UpdatedAt        db.Time `json:"updated_at" db:"updated_at"`
}

// List is a page of workflows.
type List struct {
	Workflows  []Summary `json:"workflows"`
	NextCursor string    `json:"next_cursor,omitempty"`
	EverUsed   bool      `json:"ever_used" doc:"Whether the workspace has ever had a workflow, even one since deleted."`
}

// Content is a definition as it is stored.
type Content struct {
	Definition jsontext.Value `json:"definition"`
	Source     string         `json:"source" doc:"The text as its author wrote it."`
	Effects    []string       `json:"effects" doc:"How a run reaches personal data, other people or the world outside."`
}

// Workflow is a workflow's draft, its published version and its history of publications.
type Workflow struct {
	Summary
	Content

	Published *Version      `json:"published,omitzero" doc:"The version that runs."`
	Versions  []Publication `json:"versions" doc:"The last 100 publications, newest first."`
}

type draftRow struct {
	Summary

	Definition string `db:"definition"`
	Source     string `db:"source"`
}

// List lists the tenant's workflows.
func (s *Service) List(ctx context.Context, p access.Principal, page db.Page) (List, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return List{}, err
	}
	list, err := s.list(ctx, p, page)
	if err == nil {
		err = s.db.GetContext(ctx, &list.EverUsed, `SELECT EXISTS (SELECT 1 FROM workflows WHERE tenant_id = $1)`, p.TenantID)
	}
	return list, err
}

func (s *Service) list(ctx context.Context, p access.Principal, page db.Page) (List, error) {
	list := List{Workflows: []Summary{}}
	err := s.db.SelectContext(ctx, &list.Workflows, `
		SELECT `+summaryColumns+` FROM workflows WHERE tenant_id = $1 AND deleted_at = 0 AND slug > $2 ORDER BY slug LIMIT $3`,
		p.TenantID, page.Cursor, page.QueryLimit())
	list.Workflows, list.NextCursor = db.TrimPage(page, list.Workflows, func(w Summary) string { return w.Slug })
	return list, err
}

// Get returns a workflow's draft and its published version.
func (s *Service) Get(ctx context.Context, p access.Principal, slug string) (Workflow, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Workflow{}, err
	}
	return s.get(ctx, p, slug)
}

func (s *Service) get(ctx context.Context, p access.Principal, slug string) (found Workflow, err error) {
	err = s.db.Snapshot(ctx, func(q db.Querier) error {
		draft, err := findDraft(ctx, q, p, slug)
		if err != nil {
			return err
		}
		found.Summary = draft.Summary
		if found.Content, err = s.newContent(draft.Definition, draft.Source); err != nil || draft.PublishedVersion == 0 {
			return err
		}
		published, err := s.readVersion(ctx, q, p, slug, draft.PublishedVersion)
		if err != nil {
			return err
		}
		found.Published = &published
		return q.SelectContext(ctx, &found.Versions, `SELECT `+publicationColumns+fromPublications+` ORDER BY v.version DESC LIMIT 100`, p.TenantID, slug)
	})
	return found, err
}

func (s *Service) newContent(definition, source string) (Content, error) {
	g, err := graph.Load(definition)
	if err != nil {
		return Content{}, err
	}
	return Content{Definition: g.JSON, Source: source, Effects: g.Effects(s.callableTools())}, nil
}

func findDraft(ctx context.Context, q db.Querier, p access.Principal, slug string) (draft draftRow, err error) {
	err = q.GetContext(ctx, &draft, `
		SELECT `+summaryColumns+`, definition, source FROM workflows WHERE tenant_id = $1 AND slug = $2 AND deleted_at = 0`, p.TenantID, slug)
	return draft, db.OrNotFound(err, "there is no workflow %.64q", slug)
}
