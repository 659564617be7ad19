package workflow

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

const (
	maxMessageBytes = 16 << 10 // of an approval's message
	maxErrorBytes   = 2000     // of a run's error; a failed expression may quote a value of any size
)

// progress holds a run's input and its results so far, for expressions to read. Dry runs use it too.
type progress struct {
	variables expression.Variables
	results   map[string]any
	size      int
}

func newProgress(runID, userID string, startedAt db.Time) *progress {
	results := map[string]any{}
	return &progress{results: results, variables: expression.Variables{
		expression.Steps: results,
		expression.Run:   map[string]any{"id": runID, "user": userID, "started_at": startedAt.Std()},
	}}
}

// decodeResult checks a step's result against the size limits, and decodes it. size is the run's size so far.
func decodeResult(result jsontext.Value, size int) (any, *fault.Error) {
	if len(result) > expression.MaxValueBytes || size+len(result) > MaxRunBytes {
		return nil, fault.New(fault.KindTooLarge, "too_large", "the step was taken, but its result is too large to keep: the limits are %d KiB for a step and %d KiB for a run",
			expression.MaxValueBytes>>10, MaxRunBytes>>10)
	}
	value, err := expression.Decode(result)
	if err != nil && len(result) > 0 {
		return nil, fault.New(fault.KindInvalid, "invalid_result", "the step was taken, but its result cannot be read: %v", err)
	}
	return value, nil
}

// addResult checks a node's result, and makes it available to the expressions of later nodes.
func (p *progress) addResult(node *graph.Node, result jsontext.Value) *fault.Error {
	value, err := decodeResult(result, p.size)
	if err == nil {
		p.addValue(node, value, len(result))
	}
	return err
}

func (p *progress) addValue(node *graph.Node, value any, size int) {
	p.size += size
	if node.Type == graph.Start {
		p.variables[expression.Input] = value
	} else {
		p.results[node.ID] = value
	}
}

// evaluate evaluates a node's template or expression. For a condition, it also returns the branch to take.
func (p *progress) evaluate(ctx context.Context, node *graph.Node) (value jsontext.Value, branch string, failure *fault.Error) {
	value, err := node.Evaluate(ctx, p.variables)
	switch {
	case err != nil:
		return nil, "", fault.New(fault.KindInvalid, "expression_failed", "%v", err)
	case node.Type == graph.Approval && len(value) > maxMessageBytes:
		return nil, "", fault.New(fault.KindTooLarge, "too_large", "the message is larger than %d KiB", maxMessageBytes>>10)
	case node.Type == graph.Condition:
		return value, string(value), nil
	}
	return value, "", nil
}

// A toolCall is the call that a tool node or an agent node is about to make.
type toolCall struct {
	node        *graph.Node
	caller      access.Caller
	arguments   jsontext.Value
	offer       tool.Offer
	sideEffects bool
	nesting     int
}

func (c toolCall) registryCall() *tool.Call {
	return &tool.Call{Caller: c.caller, Surface: tool.Workflow, Channel: trace.ChannelWorkflow, Impersonal: !c.node.Personal}
}

func (s *Service) prepareCall(ctx context.Context, caller access.Caller, node *graph.Node, arguments jsontext.Value) (call toolCall, failure *fault.Error) {
	if node.Type == graph.Agent {
		return s.prepareAgentCall(ctx, caller, node, arguments)
	}
	call = toolCall{node: node, caller: caller, arguments: arguments}
	var err error
	if call.offer, err = s.options.Tools.Resolve(ctx, call.registryCall(), node.Tool); err == nil {
		call.sideEffects, err = call.offer.HasSideEffects(arguments)
	}
	if err != nil {
		return call, s.toFault(err)
	}
	return call, nil
}

func (s *Service) sendCall(ctx context.Context, call *toolCall) (jsontext.Value, *fault.Error) {
	ctx, cancel := context.WithTimeout(ctx, call.node.Timeout())
	defer cancel()
	result, err := s.dispatch(ctx, call)
	if err == nil && len(result.Structured) == 0 {
		result.Structured, err = json.Marshal(map[string]jsontext.Value{"content": result.Content})
	}
	switch {
	case err == nil:
		return result.Structured, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fault.New(fault.KindTooSlow, "timeout", "%s did not answer in time (the node allows %v)", call.node.Callee(), call.node.Timeout())
	case ctx.Err() != nil:
		return nil, fault.New(fault.KindUnavailable, "interrupted", "the call to %s was cut off", call.node.Callee())
	}
	return nil, s.toFault(err)
}

func (s *Service) dispatch(ctx context.Context, call *toolCall) (tool.Result, error) {
	if call.node.Type == graph.Agent {
		return s.askAgent(ctx, call)
	}
	return s.options.Tools.Call(ctx, call.registryCall(), call.node.Tool, call.arguments)
}

func (s *Service) toFault(err error) *fault.Error {
	failure, expected := db.ToFault(err)
	if !expected {
		s.options.Logger.Error("a workflow step failed", "error", err)
	}
	return failure
}
