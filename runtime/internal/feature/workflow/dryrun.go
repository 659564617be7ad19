package workflow

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

const (
	dryRunTimeout = time.Minute
	// maxErrorBytes is needed because an expression's error may quote any value that it built.
	maxErrorBytes = 2000
	// dryRunID has the form of a real run's id, which expressions may take apart.
	dryRunID = "00000000-0000-0000-0000-000000000000"
)

// Trial is what to try a draft with.
type Trial struct {
	Input   jsontext.Value            `json:"input,omitzero"`
	Agent   string                    `json:"agent,omitempty" doc:"Left out, that of the last publication, or default."`
	Results map[string]jsontext.Value `json:"results,omitempty" doc:"Results to assume for tool, agent and approval nodes, by id."`
}

// Rehearsal is what a dry run did.
type Rehearsal struct {
	Version int             `json:"version"`
	Status  Status          `json:"status" enum:"completed,failed"`
	Error   string          `json:"error,omitempty"`
	Output  jsontext.Value  `json:"output,omitzero"`
	Steps   []RehearsedStep `json:"steps"`
}

// RehearsedStep is a step of a dry run.
type RehearsedStep struct {
	Node   string         `json:"node"`
	Type   graph.Type     `json:"type"`
	Status Status         `json:"status" enum:"completed,skipped,failed" doc:"A skipped step was not taken, and its output is assumed."`
	Sends  jsontext.Value `json:"sends,omitzero" doc:"A tool's arguments, or an approval's message."`
	Output jsontext.Value `json:"output,omitzero"`
}

type dryRun struct {
	*Service
	*progress
	Trial

	caller access.Caller
	// private is set if the draft reads personal data. Nobody has reviewed the
	// draft, so even a search is then not sent out of the instance.
	private bool
}

// DryRun tries the draft as the caller. It changes and stores nothing: tools
// that only read are called, others are given an empty result, and approvals
// are taken as granted.
func (s *Service) DryRun(ctx context.Context, p access.Principal, slug string, trial Trial) (Rehearsal, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Rehearsal{}, err
	}
	draft, err := findDraft(ctx, s.db, p, slug)
	if err != nil {
		return Rehearsal{}, err
	}
	caller, err := throughAgent(ctx, s.db, p, draft, trial.Agent)
	if err != nil {
		return Rehearsal{}, err
	}
	g, input, err := s.load(ctx, p, draft.Definition, trial.Input)
	if err != nil {
		return Rehearsal{}, err
	}
	trial.Input = input
	for id := range trial.Results {
		if node := g.Node(id); node == nil || (!node.Calls() && node.Type != graph.Approval) {
			return Rehearsal{}, fault.Invalid("results names %.64q, which is not a tool, agent or approval node of the draft", id)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	rehearsal := dryRun{
		Service: s, progress: newProgress(dryRunID, p.UserID, db.Now()), Trial: trial, caller: caller,
		private: g.Personal(),
	}.walk(ctx, g)
	rehearsal.Version = draft.Version
	return rehearsal, nil
}

func (d dryRun) walk(ctx context.Context, g *graph.Graph) (rehearsal Rehearsal) {
	for node := g.Start(); ; {
		step := RehearsedStep{Node: node.ID, Type: node.Type, Status: Completed}
		branch, failure := d.take(ctx, node, &step)
		d.size += len(step.Sends) // it is part of the answer, which the same limit bounds
		if failure == nil {
			failure = d.keep(node, step.Output)
		}
		if failure != nil {
			step.Status, step.Output = Failed, nil
		}
		rehearsal.Steps = append(rehearsal.Steps, step)
		switch next := g.Next(node, branch); {
		case failure != nil:
			rehearsal.Status, rehearsal.Error = Failed, text.Clip(node.ID+": "+failure.Message, maxErrorBytes)
		case node.Type == graph.End:
			rehearsal.Status, rehearsal.Output = Completed, step.Output
		case next == nil:
			rehearsal.Status, rehearsal.Error = Failed, rejected(node)
		default:
			node = next
			continue
		}
		return rehearsal
	}
}

func (d dryRun) take(ctx context.Context, node *graph.Node, step *RehearsedStep) (branch string, failure *fault.Error) {
	var value jsontext.Value
	failure = d.inTurn(ctx, func() (failure *fault.Error) {
		value, branch, failure = d.evaluate(ctx, node)
		return failure
	})
	switch {
	case failure != nil:
	case node.Type == graph.Start:
		step.Output = d.Input
	case node.Calls():
		step.Sends = value
		failure = d.call(ctx, node, step)
	case node.Type == graph.Approval:
		answer := approvalResult{Approved: true, By: "dry-run"}
		if assumed := d.Results[node.ID]; assumed != nil && json.Unmarshal(assumed, &answer, json.RejectUnknownMembers(true)) != nil {
			return "", fault.New(fault.KindInvalid, "invalid_input", `its result must be like {"approved": false, "comment": "why"}`)
		}
		step.Status, step.Sends, branch = Skipped, value, answer.branch()
		step.Output, failure = d.encode(answer)
	default:
		step.Output = value
	}
	return branch, failure
}

func (d dryRun) call(ctx context.Context, node *graph.Node, step *RehearsedStep) *fault.Error {
	caller, err := admit(ctx, d.db, d.caller.StoredIdentity(d.caller.Agent.ID))
	if err != nil {
		return d.explain(err)
	}
	call, failure := d.prepare(ctx, caller, node, step.Sends)
	switch assumed := d.Results[node.ID]; {
	case failure != nil:
	case assumed != nil:
		step.Status, step.Output = Skipped, assumed
	case node.Type == graph.Agent:
		step.Status = Skipped
		step.Output, failure = d.encode(Answer{})
	case call.changes || (d.private && call.offer.Spec().OpenWorld):
		step.Status = Skipped
		step.Output, failure = d.encode(emptyValue(call.offer.Output()))
	case call.offer.Spec().OpenWorld: // it only waits, which must not hold up the person's other work
		step.Output, failure = d.send(ctx, &call)
	default:
		failure = d.inTurn(ctx, func() (failure *fault.Error) {
			step.Output, failure = d.send(ctx, &call)
			return failure
		})
	}
	return failure
}

// inTurn is compute for a part of a step.
func (d dryRun) inTurn(ctx context.Context, work func() *fault.Error) (failure *fault.Error) {
	if err := d.compute(ctx, d.caller.Principal, func() error { failure = work(); return nil }); err != nil {
		return d.explain(err)
	}
	return failure
}

func (d dryRun) encode(value any) (jsontext.Value, *fault.Error) {
	encoded, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, d.explain(err)
	}
	return encoded, nil
}

// emptyValue has the shape of a tool's result, so that later nodes find its fields.
func emptyValue(schema *jsonschema.Schema) any {
	fields := map[string]any{}
	if schema == nil {
		return fields
	}
	switch schema.Type {
	case "string":
		return ""
	case "integer", "number":
		return 0
	case "boolean":
		return false
	case "array":
		return []any{}
	}
	for name, property := range schema.Properties {
		fields[name] = emptyValue(property)
	}
	return fields
}
