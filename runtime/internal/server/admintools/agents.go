package admintools

import (
	"cmp"
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

type agentsRequest struct {
	Agent  string `json:"agent,omitempty" jsonschema:"A key or an id, to get that agent with its instructions and models."`
	Cursor string `json:"cursor,omitempty" jsonschema:"The next_cursor of the last list."`
}

type agentsAnswer struct {
	Agents     []tenant.Agent `json:"agents,omitzero"`
	NextCursor string         `json:"next_cursor,omitempty"`
	Agent      *agentDetails  `json:"agent,omitzero"`
}

type agentDetails struct {
	tenant.Agent

	Instructions string   `json:"instructions"`
	Models       []string `json:"models" jsonschema:"In the order they are tried. Empty: the workspace's default."`
}

func (t *tools) agentsTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name:  "agents",
		Title: "Look at agents",
		Description: "List the workspace's agents, or get one with its instructions, models and version. " +
			"Each agent has a memory of its own, and its description tells AI clients what that memory holds.",
		Exposure: reading,
		ReadOnly: true,
	}, t.agents)
}

func (t *tools) agents(ctx context.Context, call *tool.Call, r agentsRequest) (agentsAnswer, error) {
	if r.Agent == "" {
		list, err := t.Tenants.Agents(ctx, reader(call), pageAt(r.Cursor))
		return agentsAnswer{Agents: listed(list.Agents), NextCursor: list.NextCursor}, err
	}
	// The version is read first, so an edit in between makes it stale, never too new.
	agent, err := t.Tenants.Agent(ctx, reader(call), r.Agent)
	if err != nil {
		return agentsAnswer{}, err
	}
	behavior, err := t.Providers.Behavior(ctx, reader(call), agent.ID)
	return agentsAnswer{Agent: &agentDetails{agent, behavior.Instructions, behavior.Models}}, err
}

type agentEdit struct {
	Action       string    `json:"action"`
	Agent        string    `json:"agent" jsonschema:"The agent's key: lower-case letters, digits, - and _."`
	Name         *string   `json:"name,omitzero" jsonschema:"The name that people see."`
	Description  *string   `json:"description,omitzero" jsonschema:"What its memory holds. AI clients show this to their model."`
	Instructions *string   `json:"instructions,omitzero" jsonschema:"The whole text that its model is given before every turn."`
	Models       *[]string `json:"models,omitzero" jsonschema:"Each is provider/model, of a provider that exists, in the order to try them."`

	db.Precondition
}

func (t *tools) agentEditTool() *tool.Tool {
	return tool.New(tool.Spec{
		Name:        "agent_edit",
		Title:       "Edit an agent",
		Description: "Create an agent, or change one for the whole team. Get it with the agents tool first. What you leave out stays as it is.",
		Destructive: true,
		Actions: []tool.Action{
			{Name: "create", Description: "add agent, with a name and a description if given.", Exposure: configuring, Personal: tool.ActsAsUser},
			{Name: "update", Description: "change its name or description, at expected_version.", Exposure: configuring, Personal: tool.ActsAsUser},
			{Name: "configure", Description: "change its instructions or models, at expected_version.", Exposure: configuring, Personal: tool.ActsAsUser},
		},
	}, t.editAgent)
}

func (t *tools) editAgent(ctx context.Context, call *tool.Call, r agentEdit) (outcome, error) {
	if err := r.check(); err != nil {
		return outcome{}, err
	}
	admin := borrow(call, access.OperatorAdmin)
	switch r.Action {
	case "create":
		none := new(string)
		created, err := t.Tenants.CreateAgent(ctx, admin, tenant.NewAgent{
			Key: r.Agent, Name: *cmp.Or(r.Name, none), Description: *cmp.Or(r.Description, none), ValidateOnly: r.ValidateOnly,
		})
		return outcomeOf(r.Precondition, created.Key, created.Version), err
	case "update":
		updated, err := t.Tenants.UpdateAgent(ctx, admin, r.Agent, tenant.AgentChange{Precondition: r.OrNew(), Name: r.Name, Description: r.Description})
		return outcomeOf(r.Precondition, updated.Key, updated.Version), err
	default:
		now, err := t.Providers.SetBehavior(ctx, admin, r.Agent, llm.BehaviorChange{Precondition: r.OrNew(), Instructions: r.Instructions, Models: r.Models})
		return outcomeOf(r.Precondition, r.Agent, now.Version), err
	}
}

// check refuses an argument that the action would pass over in silence.
func (r agentEdit) check() error {
	describes, configures := r.Name != nil || r.Description != nil, r.Instructions != nil || r.Models != nil
	switch {
	case r.Action == "configure" && describes:
		return fault.Invalid("configure takes instructions and models; change the name or description with update")
	case r.Action != "configure" && configures:
		return fault.Invalid("%s takes name and description; set instructions or models with configure", r.Action)
	case r.Action == "create":
		return nil
	case !describes && !configures:
		return fault.Invalid("%s was given nothing to change", r.Action)
	}
	return needVersion(r.Precondition, r.Action)
}
