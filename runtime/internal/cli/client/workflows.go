package client

import (
	"context"
	"net/http"
	"strconv"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// ListWorkflows returns a page of workflows.
func (c *Client) ListWorkflows(ctx context.Context, page db.Page) (workflow.List, error) {
	return call[workflow.List](ctx, c, http.MethodGet, "/v1/workflows"+query(page), nil)
}

// CreateWorkflow stores a new workflow's first draft.
func (c *Client) CreateWorkflow(ctx context.Context, req api.NewWorkflow) (workflow.Summary, error) {
	return call[workflow.Summary](ctx, c, http.MethodPost, "/v1/workflows", req)
}

// GetNodeTypes returns the reference for writing definitions.
func (c *Client) GetNodeTypes(ctx context.Context) (workflow.Reference, error) {
	return call[workflow.Reference](ctx, c, http.MethodGet, "/v1/workflows/node-types", nil)
}

// ValidateWorkflow checks a definition, and stores nothing.
func (c *Client) ValidateWorkflow(ctx context.Context, req api.WorkflowDefinition) (workflow.ValidationResult, error) {
	return call[workflow.ValidationResult](ctx, c, http.MethodPost, "/v1/workflows/validate", req)
}

// GetWorkflow returns a workflow's draft, and its published version if it has one.
func (c *Client) GetWorkflow(ctx context.Context, slug string) (workflow.Workflow, error) {
	return call[workflow.Workflow](ctx, c, http.MethodGet, route("/v1/workflows/{slug}", slug), nil)
}

// UpdateDraft replaces a workflow's draft.
func (c *Client) UpdateDraft(ctx context.Context, slug string, change api.DraftChange) (workflow.Summary, error) {
	return call[workflow.Summary](ctx, c, http.MethodPut, route("/v1/workflows/{slug}", slug), change)
}

// DeleteWorkflow deletes a workflow and its versions.
func (c *Client) DeleteWorkflow(ctx context.Context, slug string, cond db.PreconditionQuery) error {
	return c.exec(ctx, http.MethodDelete, route("/v1/workflows/{slug}", slug)+query(cond))
}

// DryRunWorkflow runs a draft with no side effects.
func (c *Client) DryRunWorkflow(ctx context.Context, slug string, req workflow.DryRunRequest) (workflow.DryRunResult, error) {
	return call[workflow.DryRunResult](ctx, c, http.MethodPost, route("/v1/workflows/{slug}/dry-run", slug), req)
}

// RequestPublish asks the admins to review a draft.
func (c *Client) RequestPublish(ctx context.Context, slug string, req api.ReviewRequest) (workflow.Summary, error) {
	return call[workflow.Summary](ctx, c, http.MethodPost, route("/v1/workflows/{slug}/request-publish", slug), req)
}

// PublishWorkflow makes a reviewed draft the version that runs.
func (c *Client) PublishWorkflow(ctx context.Context, slug string, review workflow.PublishRequest) (workflow.Version, error) {
	return call[workflow.Version](ctx, c, http.MethodPost, route("/v1/workflows/{slug}/publish", slug), review)
}

// GetWorkflowVersion returns a published version.
func (c *Client) GetWorkflowVersion(ctx context.Context, slug string, version int) (workflow.Version, error) {
	path := route("/v1/workflows/{slug}/versions/{version}", slug, strconv.Itoa(version))
	return call[workflow.Version](ctx, c, http.MethodGet, path, nil)
}
