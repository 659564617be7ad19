package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// GetStatus returns how the MCP endpoints are set up.
func (c *Client) GetStatus(ctx context.Context) (api.PublicStatus, error) {
	return call[api.PublicStatus](ctx, c, http.MethodGet, "/v1/mcp/public/status", nil)
}

// Diagnose has the instance check its settings and dependencies.
func (c *Client) Diagnose(ctx context.Context) (api.Diagnosis, error) {
	return call[api.Diagnosis](ctx, c, http.MethodGet, "/v1/diagnosis", nil)
}
