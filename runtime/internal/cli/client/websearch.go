package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/websearch"
)

// SearchWeb searches the web.
func (c *Client) SearchWeb(ctx context.Context, question websearch.Request) (websearch.Response, error) {
	return call[websearch.Response](ctx, c, http.MethodPost, "/v1/web/search", question)
}
