// Package workflow stores a tenant's workflows, and runs them.
//
// Only a version that an admin has published can run, and a published version never changes. A run acts as
// the person who started it (the starter), who is authenticated again before each step. A finished step is
// never repeated, even after a crash. A call with side effects whose outcome is unknown is repeated only if
// a person asks for that. Only the starter and the operator (the gateway token) can read a run's input and results.
//
// A worker holds a run with a job.Lease, but runs are not stored in the jobs table. People change
// runs too, by approving or cancelling them. With the lease in the run's own row, updating that one
// row both stores such a change and takes the lease from the worker.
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
	// MaxRunBytes limits the input and all the results of one run together.
	MaxRunBytes = 1 << 20
	// Once a tenant's finished runs reach either of these two limits, starting a run deletes the oldest of them.
	MaxStoredRuns  = 10_000
	MaxStoredBytes = 256 << 20
)

// Options are the dependencies of a Service.
type Options struct {
	// Tools is the registry that tool nodes call. Tools may be added until the service is first used.
	Tools *tool.Registry
	// AskAgent runs the chat turn of an agent node.
	AskAgent func(context.Context, access.Caller, AgentRequest) (AgentResult, error)
	// AcquireCPU, if set, waits for one of the user's CPU slots.
	AcquireCPU func(context.Context, access.Principal) (release func(), err error)
	Logger     *slog.Logger
}

// Service manages the workflows and runs of all tenants.
type Service struct {
	db      *db.DB
	options Options

	wake     chan struct{} // tells Work that a run may be due
	stopping chan struct{} // closed when Work begins to stop
}

// New returns the service. Runs make no progress until some replica calls Work.
func New(database *db.DB, options Options) *Service {
	return &Service{db: database, options: options, wake: make(chan struct{}, 1), stopping: make(chan struct{})}
}

// withCPU runs CPU-heavy work while holding one of the user's CPU slots. It may have to wait for
// the slot, so never call it inside a transaction or inside another withCPU.
func (s *Service) withCPU(ctx context.Context, p access.Principal, work func() error) error {
	if s.options.AcquireCPU != nil {
		release, err := s.options.AcquireCPU(ctx, p)
		if err != nil {
			return err
		}
		defer release()
	}
	return work()
}

// checkWithCPU runs check in a CPU slot. Use it for a definition that comes with a request.
func (s *Service) checkWithCPU(ctx context.Context, author access.Caller, definition jsontext.Value) (g *graph.Graph, problems graph.Problems, err error) {
	err = s.withCPU(ctx, author.Principal, func() (err error) {
		g, problems, err = s.check(ctx, author, definition)
		return err
	})
	return g, problems, err
}

// loadWithInput parses a stored definition, checks an input against it, and fills in the defaults.
func (s *Service) loadWithInput(ctx context.Context, p access.Principal, definition string, rawInput jsontext.Value) (g *graph.Graph, input jsontext.Value, err error) {
	err = s.withCPU(ctx, p, func() (err error) {
		if g, err = graph.Load(definition); err == nil {
			input, err = g.CheckInput(ctx, rawInput)
		}
		return err
	})
	return g, input, err
}

// callableTools lists the built-in tools that a definition may name, whatever its author's scopes.
// A run checks each call against the scopes of its starter.
func (s *Service) callableTools() []tool.Offer {
	return s.options.Tools.List(tool.Workflow, access.AllScopes)
}

// actorName identifies a principal to other people: by user id, or else by key prefix.
func actorName(p access.Principal) string { return cmp.Or(p.UserID, p.KeyPrefix) }
