package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// ListTraces returns a page of traces, newest first.
func (c *Client) ListTraces(ctx context.Context, filter trace.Filter) (trace.List, error) {
	return call[trace.List](ctx, c, http.MethodGet, "/v1/traces"+query(filter), nil)
}

// GetTrace returns a trace and its spans.
func (c *Client) GetTrace(ctx context.Context, id string) (trace.Detail, error) {
	return call[trace.Detail](ctx, c, http.MethodGet, route("/v1/traces/{id}", id), nil)
}

// ListAuditEntries returns a page of the audit log, newest first.
func (c *Client) ListAuditEntries(ctx context.Context, page db.Page) (audit.List, error) {
	return call[audit.List](ctx, c, http.MethodGet, "/v1/audit"+query(page), nil)
}
