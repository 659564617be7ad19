package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// StartRun runs a workflow's published version.
func (c *Client) StartRun(ctx context.Context, slug string, req workflow.StartRequest, wait api.WaitQuery) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, http.MethodPost, route("/v1/workflows/{slug}/run", slug)+query(wait), req)
}

// ListRuns returns a page of runs, newest first.
func (c *Client) ListRuns(ctx context.Context, filter workflow.RunFilter) (workflow.RunList, error) {
	return call[workflow.RunList](ctx, c, http.MethodGet, "/v1/workflows/runs"+query(filter), nil)
}

// ListApprovals returns the runs that wait for a decision that the caller may make.
func (c *Client) ListApprovals(ctx context.Context) (workflow.RunList, error) {
	return call[workflow.RunList](ctx, c, http.MethodGet, "/v1/workflows/approvals", nil)
}

// GetRun returns a run and its steps.
func (c *Client) GetRun(ctx context.Context, id string, wait api.WaitQuery) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, http.MethodGet, route("/v1/workflows/runs/{id}", id)+query(wait), nil)
}

// ApproveStep approves the step that a run waits at.
func (c *Client) ApproveStep(ctx context.Context, id string, decision workflow.Decision) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, http.MethodPost, route("/v1/workflows/runs/{id}/approve", id), decision)
}

// RejectStep rejects the step that a run waits at.
func (c *Client) RejectStep(ctx context.Context, id string, decision workflow.Decision) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, http.MethodPost, route("/v1/workflows/runs/{id}/reject", id), decision)
}

// ResolveStep says what to do about a step whose outcome is unknown.
func (c *Client) ResolveStep(ctx context.Context, id string, resolution workflow.Resolution) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, http.MethodPost, route("/v1/workflows/runs/{id}/resolve", id), resolution)
}

// CancelRun ends a run.
func (c *Client) CancelRun(ctx context.Context, id string) (workflow.Run, error) {
	return call[workflow.Run](ctx, c, http.MethodPost, route("/v1/workflows/runs/{id}/cancel", id), nil)
}
