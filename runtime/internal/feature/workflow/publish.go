package workflow

import (
	"cmp"
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const (
	publicationColumns = `v.version, v.agent_id, a.key AS agent, v.published_by, v.published_at`
	// fromPublications selects the versions of one workflow: $1 is the tenant, and $2 the slug.
	fromPublications = ` FROM workflow_versions v JOIN agents a ON a.id = v.agent_id WHERE v.tenant_id = $1 AND v.slug = $2`
)

// Publication records who published a version, when, and for which agent.
type Publication struct {
	Version     int     `json:"version" db:"version"`
	AgentID     string  `json:"agent_id" db:"agent_id"`
	Agent       string  `json:"agent" db:"agent" doc:"The key of the agent that its runs act through."`
	PublishedBy string  `json:"published_by" db:"published_by"`
	PublishedAt db.Time `json:"published_at" db:"published_at"`
}

// Version is a published definition, which never changes.
type Version struct {
	Publication
	Content
}

type versionRow struct {
	Publication

	Definition string `db:"definition"`
	Source     string `db:"source"`
}

func versionName(slug string, version int) string { return fmt.Sprintf("%s version %d", slug, version) }

// Version returns one published version.
func (s *Service) Version(ctx context.Context, p access.Principal, slug string, number int) (Version, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return Version{}, err
	}
	return s.readVersion(ctx, s.db, p, slug, number)
}

func (s *Service) readVersion(ctx context.Context, q db.Querier, p access.Principal, slug string, number int) (Version, error) {
	row, err := findVersion(ctx, q, p.TenantID, slug, number)
	if err != nil {
		return Version{}, err
	}
	content, err := s.newContent(row.Definition, row.Source)
	return Version{Publication: row.Publication, Content: content}, err
}

func findVersion(ctx context.Context, q db.Querier, tenantID, slug string, number int) (row versionRow, err error) {
	err = q.GetContext(ctx, &row, `SELECT `+publicationColumns+`, v.definition, v.source`+fromPublications+` AND v.version = $3`, tenantID, slug, number)
	return row, db.OrNotFound(err, "%s has not been published", versionName(slug, number))
}

// RequestPublish asks the admins to review a draft. Version 0 means the current draft. Editing the
// draft withdraws the request.
func (s *Service) RequestPublish(ctx context.Context, p access.Principal, slug string, version int) (requested Summary, err error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Summary{}, err
	}
	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		draft, err := findDraft(ctx, tx, p, slug)
		if version != 0 {
			draft, err = findDraftAt(ctx, tx, p, slug, version)
		}
		if err != nil {
			return err
		}
		if draft.Version == draft.PublishedVersion {
			return fault.Conflict("%s is already published", versionName(slug, draft.Version))
		}
		if err := tx.GetContext(ctx, &requested, `
			UPDATE workflows SET requested_by = $3 WHERE tenant_id = $1 AND slug = $2 RETURNING `+summaryColumns, p.TenantID, slug, actorName(p)); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "workflow.request_publish", versionName(slug, draft.Version))
	})
	return requested, err
}

// PublishRequest holds the arguments of Publish.
type PublishRequest struct {
	Version int    `json:"version" minimum:"1" doc:"The version of the draft that was reviewed."`
	Agent   string `json:"agent,omitempty" doc:"The agent that runs act through. Left out, that of the last publication, or default."`
}

// Publish makes the reviewed draft the version that runs. It fails with a conflict if the draft has
// been edited since the review. Publishing the same version for the same agent again does nothing.
func (s *Service) Publish(ctx context.Context, p access.Principal, slug string, req PublishRequest) (published Version, err error) {
	if err := p.Require(access.OperatorAdmin); err != nil {
		return Version{}, err
	}
	err = tenant.Write(ctx, s.db, p.TenantID, func(tx *db.Tx) error {
		draft, err := findDraftAt(ctx, tx, p, slug, req.Version)
		if err != nil {
			return err
		}
		caller, err := callerForAgent(ctx, tx, p, draft, req.Agent)
		if err != nil {
			return err
		}
		if draft.PublishedVersion != draft.Version {
			if err := s.publish(ctx, tx, caller, draft); err != nil {
				return err
			}
		}
		if published, err = s.readVersion(ctx, tx, p, slug, draft.Version); err == nil && published.AgentID != caller.Agent.ID {
			return fault.Conflict("%s is published with the agent %q, and never changes; save the draft again and publish that",
				versionName(slug, draft.Version), published.Agent)
		}
		return err
	})
	return published, err
}

// callerForAgent authenticates p for an agent: the named one, else the published version's, else the default.
func callerForAgent(ctx context.Context, q db.Querier, p access.Principal, draft draftRow, agent string) (access.Caller, error) {
	var published versionRow
	if draft.PublishedVersion != 0 {
		var err error
		if published, err = findVersion(ctx, q, p.TenantID, draft.Slug, draft.PublishedVersion); err != nil {
			return access.Caller{}, err
		}
	}
	return reauthenticate(ctx, q, p.StoredIdentity(cmp.Or(agent, published.AgentID, access.Default)))
}

func (s *Service) publish(ctx context.Context, tx *db.Tx, caller access.Caller, draft draftRow) error {
	// Check again: a tool may have been removed since the draft was stored.
	if _, problems, err := s.check(ctx, caller, jsontext.Value(draft.Definition)); err != nil || problems != nil {
		return cmp.Or(err, problems.Err())
	}
	if _, err := tx.ExecContext(ctx, `
		INSERT INTO workflow_versions (tenant_id, slug, version, agent_id, published_by, published_at, definition, source)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		caller.TenantID, draft.Slug, draft.Version, caller.Agent.ID, actorName(caller.Principal), db.Now(), draft.Definition, draft.Source); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, `
		UPDATE workflows SET published_version = version, requested_by = '' WHERE tenant_id = $1 AND slug = $2`, caller.TenantID, draft.Slug); err != nil {
		return err
	}
	return audit.Record(ctx, tx, caller.Principal, "workflow.publish", versionName(draft.Slug, draft.Version)+", agent "+caller.Agent.Key)
}
