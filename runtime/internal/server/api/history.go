package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// History adds the routes for traces and the audit log.
func (a *API) History(traces *trace.Recorder, database *db.DB) {
	type tracePath struct {
		ID string `path:"id"`
	}
	handle(a, route{method: http.MethodGet, path: "/v1/traces", summary: "List traces"},
		func(ctx context.Context, c access.Caller, filter *trace.Filter) (trace.List, error) {
			return traces.List(ctx, c.Principal, *filter)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/traces/{id}", summary: "Get a trace"},
		func(ctx context.Context, c access.Caller, in *tracePath) (trace.Detail, error) {
			return traces.Get(ctx, c.Principal, in.ID)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/audit", summary: "List audit entries"},
		func(ctx context.Context, c access.Caller, page *db.Page) (audit.List, error) {
			return audit.Read(ctx, database, c.Principal, *page)
		})
}
