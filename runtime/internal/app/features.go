package app

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/skill"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/websearch"
)

// addFeatures lets each feature add its tools, routes and background work.
func (a *App) addFeatures(ctx context.Context) error {
	a.addMemory()
	a.addBackups()
	a.addOAuth()
	a.addSkills()
	if err := a.addWebSearch(); err != nil {
		return err
	}
	a.addWorkflows()
	if err := a.addUpstream(ctx); err != nil {
		return err
	}
	if err := a.addTurns(); err != nil {
		return err
	}
	// Runs and conversations write to traces, so a removal ends those first.
	a.holdings = append(a.holdings, trace.Holding())
	return nil
}

func (a *App) addMemory() {
	memories := memory.New(a.db, memory.Limits{TenantBytes: megabytes(a.config.MemoryQuotaMB), CacheBytes: megabytes(a.config.IndexBudgetMB)})
	a.tools.Add(memories.Tools()...)
	a.holdings = append(a.holdings, memory.Holding())
	a.managed.Memory = memories
	a.api.Memory(memories)
}

func (a *App) addSkills() {
	skills := skill.New(a.db, megabytes(a.config.IndexBudgetMB)/4)
	a.tools.Add(skills.Tool())
	a.resources = append(a.resources, skills.Resources())
	a.managed.Skills = skills
	a.api.Skills(skills)
}

func (a *App) addWebSearch() error {
	searches, err := websearch.New(a.config.WebSearch, a.config.Public.RequestsPerMinute, a.Logger)
	if err != nil {
		return err
	}
	a.tools.Add(searches.Tool())
	a.api.WebSearch(searches)
	return nil
}

func megabytes(n int) int64 { return int64(n) << 20 }
