package dashboard

import (
	"cmp"
	"errors"
	"net/url"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

// Agents adds the list of agents, and each one's settings.
func (d *Dashboard) Agents(tenants *tenant.Service, providers *llm.Service) {
	list := func(v *Visit) error {
		agents, err := tenants.Agents(v.Context(), v.Principal, v.Page())
		if err != nil {
			return err
		}
		return v.Render("agents", "Agents", agents)
	}
	settings := func(v *Visit) error {
		agent, err := tenants.Agent(v.Context(), v.Principal, v.Param("agent"))
		behavior, behaviorErr := providers.Behavior(v.Context(), v.Principal, v.Param("agent"))
		if err := cmp.Or(err, behaviorErr); err != nil {
			return err
		}
		return v.Render("agent", agent.Name, struct {
			Agent    tenant.Agent
			Behavior llm.Behavior
		}{agent, behavior})
	}
	d.Get("/agents", list)
	d.Post("/agents", func(v *Visit) error {
		created, err := tenants.CreateAgent(v.Context(), v.Principal, tenant.NewAgent{Key: v.Field("key"), Name: v.Field("name"), Description: v.Field("description")})
		return v.finish(err, agentPath(created.Key)+"/settings", "Created "+created.Key+", with an empty memory.")
	}, list)
	d.Get("/agents/{agent}/settings", settings)

	change := func(action, notice string, apply func(v *Visit, agent string) error) {
		d.Post("/agents/{agent}"+action, func(v *Visit) error {
			err := overtaken(apply(v, v.Param("agent")), "nothing was saved, because the agent has changed meanwhile")
			return v.finish(err, agentPath(v.Param("agent"))+"/settings", notice)
		}, settings)
	}
	change("/settings", "Saved.", func(v *Visit, agent string) error {
		behavior := llm.BehaviorChange{Precondition: v.precondition(), Instructions: v.sentText("instructions")}
		if models := v.sentText("models"); models != nil {
			behavior.Models = new(lines(*models))
		}
		return errorOf(providers.SetAgent(v.Context(), v.Principal, agent, behavior, tenant.AgentChange{Name: v.sentText("name"), Description: v.sentText("description")}))
	})
	change("/archive", "Archived. Its memory is kept.", func(v *Visit, agent string) error {
		return errorOf(tenants.SetArchived(v.Context(), v.Principal, agent, true, v.preconditionIfSent()))
	})
	change("/restore", "Restored.", func(v *Visit, agent string) error {
		return errorOf(tenants.SetArchived(v.Context(), v.Principal, agent, false, v.preconditionIfSent()))
	})
}

func agentPath(key string) string { return "/agents/" + url.PathEscape(key) }

// agents is the workspace's agents, to choose from.
func (v *Visit) agents() ([]tenant.Agent, error) {
	list, err := tenant.New(v.d.DB).Agents(v.Context(), v.Principal, db.Page{Limit: db.MaxPageSize})
	return slices.DeleteFunc(list.Agents, func(agent tenant.Agent) bool { return agent.ArchivedAt != 0 }), err
}

// throughAgent gives an action the agent that the path or the query names. If
// none is named it is the default one or, should that be archived, the first.
func throughAgent(action func(*Visit, access.Caller) error) Action {
	return func(v *Visit) error {
		named := cmp.Or(v.Param("agent"), v.Field("agent"))
		caller, err := v.Caller(named)
		if named == "" && fault.Is(err, fault.KindNotFound) {
			if others, _ := v.agents(); len(others) > 0 { // otherwise the first error stands
				caller, err = v.Caller(others[0].Key)
			}
		}
		if err != nil {
			return err
		}
		return action(v, caller)
	}
}

// Caller is the member acting through an agent, named by its key or id. Blank means the default one.
func (v *Visit) Caller(agent string) (access.Caller, error) {
	caller, err := access.Reauthenticate(v.Context(), v.d.DB, v.Principal.StoredIdentity(agent))
	if _, refused := errors.AsType[*access.Refusal](err); refused {
		return caller, fault.Forbidden("you are no longer a member of this workspace")
	}
	return caller, err
}
