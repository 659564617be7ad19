// Package workflow keeps a tenant's workflows, and runs them.
//
// Only a version that an admin published is run, and it never changes. A run
// acts as whoever started it, and is admitted again before each step. A finished
// step is never repeated, whatever crashes; nor is a call with side effects
// whose outcome is unknown, until a person says so. What a run was given and what
// it made are for its starter and the operator alone.
//
// A run is its own job, under a lease of its own, because a job library retries
// whole jobs: it cannot make a step's result, the mark that a call was sent and
// the proof that the worker still holds the run one conditional write.
package workflow

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/db"
	"github.com/dewee-mcp/dewee/runtime/internal/tool"
)

// Limits, for each tenant unless they say otherwise.
const (
	MaxWorkflows        = 500
	MaxActiveRuns       = 200
	MaxActiveRunsByUser = 50
	// MaxRunBytes is for the input and all the results of one run.
	MaxRunBytes = 1 << 20
	// Past either of these, a new run pushes out the oldest finished ones.
	MaxStoredRuns  = 10_000
	MaxStoredBytes = 256 << 20
)

// Options are what workflows need of the rest of the runtime.
type Options struct {
	// Tools may still be added to until the service is first used.
	Tools *tool.Registry
	// Ask takes the turn of an agent node.
	Ask    func(context.Context, access.Caller, Question) (Answer, error)
	Logger *slog.Logger
}

// Service is the workflows of every tenant.
type Service struct {
	db      *db.DB
	options Options

	wake     chan struct{} // tells Work that a run may be due
	stopping chan struct{} // closed when Work begins to stop
}

// New returns the service. No run moves until some replica calls Work.
func New(database *db.DB, options Options) *Service {
	return &Service{db: database, options: options, wake: make(chan struct{}, 1), stopping: make(chan struct{})}
}

// callable is what a definition may name. Each call is checked again, against
// the scopes of the run's starter.
func (s *Service) callable() []tool.Offer {
	return s.options.Tools.List(tool.Workflow, access.AllScopes)
}

// actor names a principal to other people.
func actor(p access.Principal) string { return cmp.Or(p.UserID, p.KeyPrefix) }
