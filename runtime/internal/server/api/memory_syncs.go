package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
)

// memorySyncs adds the routes that begin and end a sync, so that only one runs at a time, and that report the last.
func (a *API) memorySyncs(memories *memory.Service) {
	const syncsPath = memoryPath + "/syncs"
	type beginInput struct {
		AgentPath

		Body memory.NewSync
	}
	type endInput struct {
		AgentPath

		ID string `path:"id"`
	}
	type lastInput struct {
		AgentPath
		memory.Source
	}
	handle(a, route{method: http.MethodPost, path: syncsPath, summary: "Begin a sync", scope: access.OperatorWrite, status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *beginInput) (memory.Sync, error) {
			return memories.BeginSync(ctx, c.Principal, c.Agent, in.Body)
		})
	handleRaw(a, route{method: http.MethodDelete, path: syncsPath + "/{id}", summary: "End a sync", scope: access.OperatorWrite, status: http.StatusNoContent},
		func(ctx context.Context, c access.Caller, in *endInput) (*struct{}, error) {
			return nil, memories.EndSync(ctx, c.Principal, c.Agent, in.ID)
		})
	handle(a, route{method: http.MethodGet, path: syncsPath + "/last", summary: "Get the last sync of a source"},
		func(ctx context.Context, c access.Caller, in *lastInput) (memory.LastSync, error) {
			return memories.LastSync(ctx, c.Principal, c.Agent, in.Source)
		})
}
