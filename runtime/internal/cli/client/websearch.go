package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/websearch"
)

// SearchWeb searches the web.
func (c *Client) SearchWeb(ctx context.Context, question websearch.Question) (websearch.Found, error) {
	return call[websearch.Found](ctx, c, http.MethodPost, "/v1/web/search", question)
}
