package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/websearch"
)

// WebSearch adds the route that searches the web.
func (a *API) WebSearch(searches *websearch.Service) {
	handle(a, route{method: http.MethodPost, path: "/v1/web/search", summary: "Search the web", scope: access.OperatorRead},
		func(ctx context.Context, c access.Caller, in *body[websearch.Request]) (websearch.Response, error) {
			return searches.Search(ctx, c, in.Body)
		})
}
