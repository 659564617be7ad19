// Package workflow keeps a tenant's workflows, and runs them.
//
// Only a version that an admin published is run, and it never changes. A run
// acts as whoever started it, and is admitted again before each step. A finished
// step is never repeated, whatever crashes; nor is a call with side effects
// whose outcome is unknown, until a person says so. What a run was given and what
// it made are for its starter and the operator alone.
//
// A worker holds a run with a job.Lease, but a run is not a row among the jobs.
// People move runs too, by approving or cancelling them, and the run's own row lets
// one conditional write store any such change and shut out the worker.
package workflow

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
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
	Ask func(context.Context, access.Caller, Question) (Answer, error)
	// Compute, if set, waits until the person's other costly work leaves room for more.
	Compute func(context.Context, access.Principal) (done func(), err error)
	Logger  *slog.Logger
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

// compute runs work that can keep a core busy, in turn with the person's other
// such work. It may wait, so it is never nested or called in a transaction.
func (s *Service) compute(ctx context.Context, p access.Principal, work func() error) error {
	if s.options.Compute != nil {
		done, err := s.options.Compute(ctx, p)
		if err != nil {
			return err
		}
		defer done()
	}
	return work()
}

// checkInTurn is check for a definition that comes with a request.
func (s *Service) checkInTurn(ctx context.Context, author access.Caller, definition jsontext.Value) (g *graph.Graph, problems graph.Problems, err error) {
	err = s.compute(ctx, author.Principal, func() (err error) {
		g, problems, err = s.check(ctx, author, definition)
		return err
	})
	return g, problems, err
}

// load reads a stored definition, and checks and completes an input for it.
func (s *Service) load(ctx context.Context, p access.Principal, definition string, given jsontext.Value) (g *graph.Graph, input jsontext.Value, err error) {
	err = s.compute(ctx, p, func() (err error) {
		if g, err = graph.Load(definition); err == nil {
			input, err = g.CheckInput(ctx, given)
		}
		return err
	})
	return g, input, err
}

// callable is what a definition may name. Each call is checked again, against
// the scopes of the run's starter.
func (s *Service) callable() []tool.Offer {
	return s.options.Tools.List(tool.Workflow, access.AllScopes)
}

// actor names a principal to other people.
func actor(p access.Principal) string { return cmp.Or(p.UserID, p.KeyPrefix) }
