package workflow

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// toolPageSize keeps a list within what a model reads with ease.
const toolPageSize = 50

// outcomes keep a conversation from showing a run as done when it is not.
var outcomes = map[Status]tool.Outcome{
	Completed: tool.Done, Running: tool.Started, WaitingApproval: tool.Started, UnknownOutcome: tool.Uncertain, Failed: tool.Failed, Cancelled: tool.Failed,
}

type request struct {
	Action          string         `json:"action"`
	Slug            string         `json:"slug,omitempty" jsonschema:"The workflow's name: lower-case letters, digits, - and _."`
	Definition      jsontext.Value `json:"definition,omitzero" jsonschema:"The whole definition, as an object or as JSON or YAML text. node_types explains it."`
	ExpectedVersion int            `json:"expected_version,omitzero" minimum:"1" jsonschema:"The draft's version when you last read it."`
	RunID           string         `json:"run_id,omitempty"`
	Input           jsontext.Value `json:"input,omitzero" jsonschema:"What the run is given: an object, by the definition's input schema."`
	Cursor          string         `json:"cursor,omitempty" jsonschema:"The next_cursor of the last list."`
}

// answer has the fields of every action, since clients want one object schema.
type answer struct {
	Workflows  []Summary `json:"workflows,omitzero"`
	Runs       []Run     `json:"runs,omitzero"`
	NextCursor string    `json:"next_cursor,omitempty"`
	Run        *Run      `json:"run,omitzero"`

	Slug       string         `json:"slug,omitempty"`
	Version    int            `json:"version,omitzero" jsonschema:"The draft's version, to pass as expected_version."`
	Definition jsontext.Value `json:"definition,omitzero" jsonschema:"The draft."`
	Published  *Publication   `json:"published,omitzero" jsonschema:"The version that runs."`
	// PublishedDefinition is left out while it is the same as the draft.
	PublishedDefinition jsontext.Value `json:"published_definition,omitzero" jsonschema:"What runs, if the draft has been edited since."`
	PublishedEffects    *[]string      `json:"published_effects,omitzero" jsonschema:"Its effects, which are then not the draft's."`
	Next                string         `json:"next,omitempty" jsonschema:"What to tell the user."`

	Valid    *bool           `json:"valid,omitzero"`
	Problems []graph.Problem `json:"problems,omitzero"`
	Effects  []string        `json:"effects,omitempty" jsonschema:"How a run reaches personal data, other people or the world outside."`

	Guide     string           `json:"guide,omitempty"`
	NodeTypes []graph.NodeType `json:"node_types,omitempty"`
	Tools     []CallableTool   `json:"tools,omitempty"`
	Example   jsontext.Value   `json:"example,omitzero" jsonschema:"A valid definition."`
}

// Tool returns the workflow tool. It has no action that publishes or approves,
// which is for people, and none that a node can call. Only an agent, in a turn,
// can run a workflow or ask for its publication.
func (s *Service) Tool() *tool.Tool {
	reading := tool.Exposure{tool.Public: access.ToolsRead, tool.Workspace: access.WorkspaceRead, tool.Bridge: access.OperatorRead}
	writing := tool.Exposure{tool.Public: access.ToolsWrite, tool.Bridge: access.OperatorWrite}
	inTurn := tool.Exposure{tool.Bridge: access.OperatorWrite}
	return tool.New(tool.Spec{
		Name:  "workflow",
		Title: "Workflows",
		Description: "Look at the team's workflows and the user's runs of them, and work on definitions. A workflow is a graph " +
			"of tool calls, questions to agents, conditions and approvals. Before writing one, call node_types; then validate it, and fix each " +
			"problem that is listed. A draft takes effect only once a person has reviewed it.",
		Destructive: true,
		Actions: []tool.Action{
			{Name: "list", Description: "the workflows.", Exposure: reading, ReadOnly: true},
			{Name: "get", Description: "the definition and version of slug.", Exposure: reading, ReadOnly: true},
			{Name: "validate", Description: "every problem in definition, or in what slug holds.", Exposure: reading, ReadOnly: true, Personal: tool.ActsAsUser},
			{Name: "node_types", Description: "how to write a definition, with the callable tools and an example.", Exposure: reading, ReadOnly: true},
			{Name: "runs", Description: "recent runs, of slug if given.", Exposure: reading, ReadOnly: true, Personal: tool.NeedsPersonal},
			{Name: "run_status", Description: "the state and steps of run_id.", Exposure: reading, ReadOnly: true, Personal: tool.ReadsPersonal},
			{Name: "draft", Description: "store definition as the new workflow slug.", Exposure: writing, Personal: tool.ActsAsUser},
			{Name: "update_draft", Description: "replace the draft of slug, at expected_version, with definition.", Exposure: writing, Personal: tool.ActsAsUser},
			{Name: "request_publish", Description: "ask the admins to review and publish the draft of slug.", Exposure: inTurn, Personal: tool.ActsAsUser},
			// A run reads personal data only if its definition says so, which start checks.
			{Name: "run", Description: "run the published version of slug on input, as the user. With expected_version, only if that is the published one.", Exposure: inTurn, Personal: tool.ActsAsUser, Arguments: []string{"input"}},
		},
	}, s.act)
}

// act does no checking of scopes: the registry has done it, by action.
func (s *Service) act(ctx context.Context, call *tool.Call, r request) (answer, error) {
	if missing := r.missing(); missing != "" {
		return answer{}, fault.Invalid("%s needs %s", r.Action, missing)
	}
	p, page := call.Principal, db.Page{Cursor: r.Cursor, Limit: toolPageSize}
	p.Scopes &= access.ToolScopes // what else the key may do in the API shows nothing more here
	author := access.Caller{Principal: p, Agent: call.Agent}
	switch r.Action {
	case "list":
		list, err := s.list(ctx, p, page)
		return answer{Workflows: list.Workflows, NextCursor: list.NextCursor}, err
	case "get":
		found, err := s.get(ctx, p, r.Slug)
		return described(found), err
	case "validate":
		if r.Definition == nil {
			draft, err := findDraft(ctx, s.db, p, r.Slug)
			if err != nil {
				return answer{}, err
			}
			r.Definition = jsontext.Value(draft.Definition)
		}
		checked, err := s.validate(ctx, author, r.Definition)
		return answer{Valid: &checked.Valid, Problems: checked.Problems, Effects: checked.Effects}, err
	case "node_types":
		reference, err := s.Reference()
		return answer{Guide: reference.Guide, NodeTypes: reference.NodeTypes, Tools: reference.Tools, Example: reference.Example}, err
	case "runs":
		list, err := s.runs(ctx, p, RunFilter{Page: page, Slug: r.Slug})
		return answer{Runs: list.Runs, NextCursor: list.NextCursor}, err
	case "run_status":
		run, err := s.runStatus(ctx, call, p, r.RunID)
		return answer{Run: &run}, err
	case "draft":
		return drafted(s.create(ctx, author, r.Slug, r.Definition))
	case "update_draft":
		return drafted(s.update(ctx, author, r.Slug, r.ExpectedVersion, r.Definition))
	case "request_publish":
		requested, err := s.RequestPublish(ctx, call.Principal, r.Slug, r.ExpectedVersion)
		return answer{Slug: requested.Slug, Version: requested.Version, Next: "The request is made. An admin decides whether to publish the draft."}, err
	case "run":
		wanted := NewRun{Input: r.Input}
		if r.ExpectedVersion != 0 {
			wanted.ExpectedVersion = &r.ExpectedVersion
		}
		run, err := s.runForAgent(ctx, call, r.Slug, wanted)
		call.Outcome = outcomes[run.Status]
		return answer{Run: &run}, err
	}
	return answer{}, fault.Invalid("unknown action")
}

func (r request) missing() string {
	writes := r.Action == "draft" || r.Action == "update_draft"
	switch {
	case r.Slug == "" && (writes || slices.Contains([]string{"get", "request_publish", "run"}, r.Action)):
		return "slug"
	case r.Definition == nil && (writes || (r.Action == "validate" && r.Slug == "")):
		return "definition"
	case r.ExpectedVersion == 0 && r.Action == "update_draft":
		return "expected_version, which get returns as version"
	case r.RunID == "" && r.Action == "run_status":
		return "run_id"
	}
	return ""
}

func described(w Workflow) answer {
	found := answer{Slug: w.Slug, Version: w.Version, Definition: w.Definition, Effects: w.Effects}
	if w.Published != nil {
		found.Published = &w.Published.Publication
		if w.Published.Version != w.Version {
			found.PublishedDefinition, found.PublishedEffects = w.Published.Definition, &w.Published.Effects
		}
	}
	return found
}

func drafted(stored Summary, err error) (answer, error) {
	next := "The draft is stored. It does not run until an admin has reviewed it with `dewee workflows get " + stored.Slug + "` and published it."
	return answer{Slug: stored.Slug, Version: stored.Version, Next: next}, err
}
