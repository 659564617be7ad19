package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/skill"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// ListSkills returns a page of skills.
func (c *Client) ListSkills(ctx context.Context, page db.Page) (skill.List, error) {
	return call[skill.List](ctx, c, http.MethodGet, "/v1/skills"+query(page), nil)
}

// SearchSkills searches the workspace's skills.
func (c *Client) SearchSkills(ctx context.Context, question skill.SearchRequest) (skill.SearchResult, error) {
	return call[skill.SearchResult](ctx, c, http.MethodPost, "/v1/skills/search", question)
}

// GetSkill returns a skill's instructions, and lists its files.
func (c *Client) GetSkill(ctx context.Context, name string) (skill.Details, error) {
	return call[skill.Details](ctx, c, http.MethodGet, route("/v1/skills/{name}", name), nil)
}

// EditSkill changes some of a skill's files.
func (c *Client) EditSkill(ctx context.Context, name string, change skill.Change) (skill.EditResult, error) {
	return call[skill.EditResult](ctx, c, http.MethodPatch, route("/v1/skills/{name}", name), change)
}

// ExportSkill returns a skill as a ZIP.
func (c *Client) ExportSkill(ctx context.Context, name string) ([]byte, error) {
	return c.sendJSON(ctx, http.MethodGet, route("/v1/skills/{name}/export", name), nil)
}

// DeleteSkill deletes a skill.
func (c *Client) DeleteSkill(ctx context.Context, name string, cond db.PreconditionQuery) error {
	return c.exec(ctx, http.MethodDelete, route("/v1/skills/{name}", name)+query(cond))
}

// UploadSkills stores the skills that a ZIP holds. cond.ExpectedVersion is a version of the workspace's
// whole set of skills. The upload fails if it would replace a skill that has changed since that version.
func (c *Client) UploadSkills(ctx context.Context, zip []byte, cond db.Precondition) (skill.UploadResult, error) {
	params := api.SkillUploadQuery{ExpectedVersion: api.AnyVersion, ValidateOnly: cond.ValidateOnly}
	if cond.ExpectedVersion != nil {
		params.ExpectedVersion = *cond.ExpectedVersion
	}
	return upload[skill.UploadResult](ctx, c, "/v1/skills"+query(params), "application/zip", zip)
}
