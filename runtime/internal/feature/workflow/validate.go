package workflow

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// describeTimeout limits the lookup of external tools, which Publish does with a transaction open.
const describeTimeout = 5 * time.Second

// ValidationResult says whether a definition is valid, and lists its problems or its effects.
type ValidationResult struct {
	Valid    bool            `json:"valid"`
	Problems []graph.Problem `json:"problems"`
	Effects  []string        `json:"effects,omitempty" doc:"How a run would reach personal data, other people or the world outside."`
}

// Validate checks a definition, and stores nothing.
func (s *Service) Validate(ctx context.Context, p access.Principal, definition jsontext.Value) (ValidationResult, error) {
	if err := p.Require(access.OperatorRead); err != nil {
		return ValidationResult{}, err
	}
	return s.validate(ctx, access.Caller{Principal: p}, definition)
}

func (s *Service) validate(ctx context.Context, author access.Caller, definition jsontext.Value) (ValidationResult, error) {
	g, problems, err := s.checkWithCPU(ctx, author, definition)
	if g == nil {
		return ValidationResult{Problems: problems}, err
	}
	return ValidationResult{Valid: true, Problems: []graph.Problem{}, Effects: g.Effects(s.callableTools())}, nil
}

// check validates a definition, which may name built-in tools and the external tools that its author can see.
func (s *Service) check(ctx context.Context, author access.Caller, definition jsontext.Value) (g *graph.Graph, problems graph.Problems, err error) {
	var lookupErr error
	lookupCtx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	g, problems = graph.Check(ctx, definition, s.callableTools(), func(name string) (tool.Offer, bool) {
		offer, err := s.options.Tools.Describe(lookupCtx, tool.Workflow, author, name)
		if err != nil && !fault.Is(err, fault.KindNotFound) {
			lookupErr = err
		}
		return offer, err == nil
	})
	return g, problems, cmp.Or(ctx.Err(), lookupErr)
}

// Reference is the documentation that an author needs to write a definition.
type Reference struct {
	Guide     string           `json:"guide"`
	NodeTypes []graph.NodeType `json:"node_types"`
	Tools     []CallableTool   `json:"tools"`
	Example   jsontext.Value   `json:"example"`
}

// CallableTool is a tool that a tool node may name.
type CallableTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	SideEffects bool           `json:"side_effects"`
	Arguments   jsontext.Value `json:"arguments"`
	Result      jsontext.Value `json:"result,omitzero"`
}

// Reference describes the node types, and the tools that nodes may call.
func (s *Service) Reference() (reference Reference, err error) {
	reference = Reference{Guide: graph.Guide, NodeTypes: graph.Types, Example: graph.Example}
	for _, offer := range s.callableTools() {
		callable := CallableTool{Name: offer.Spec().Name, Description: offer.Spec().Description, SideEffects: !offer.ReadOnly()}
		if callable.Arguments, err = offer.Input().MarshalJSON(); err == nil && offer.Output() != nil {
			callable.Result, err = offer.Output().MarshalJSON()
		}
		if err != nil {
			return Reference{}, err
		}
		reference.Tools = append(reference.Tools, callable)
	}
	return reference, nil
}
