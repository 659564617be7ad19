package app

import (
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
)

func (a *App) addWorkflows() {
	workflows := workflow.New(a.db, workflow.Options{
		Tools:   &a.tools,
		Ask:     a.askAgent,
		Compute: a.gate.Compute,
		Logger:  a.Logger,
	})
	// Writes keep no state outside the database, so they need not share memory's copies.
	writer := memory.New(a.db, memory.Limits{TenantBytes: megabytes(a.config.MemoryQuotaMB)})
	a.tools.Add(workflows.Tool(), writer.WriteTool())
	a.holdings = append(a.holdings, workflow.Holding())
	a.workers = append(a.workers, workflows.Work)
	a.chores = append(a.chores, func(ctx context.Context) error {
		return workflows.Prune(ctx, time.Now().Add(-workflow.Retention))
	})
	a.managed.Workflows = workflows
	a.api.Workflows(workflows)
}
