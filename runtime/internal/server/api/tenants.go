package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// AgentPath is the part of a route that names an agent. Like the other path types it is exported,
// because huma fills in only exported embedded structs.
type AgentPath struct {
	Agent string `path:"agent" doc:"The agent's key or id."`
}

// Tenants adds the routes for tenants, members and agents.
func (a *API) Tenants(tenants *tenant.Service) {
	handle(a, route{method: http.MethodPost, path: "/v1/tenants", summary: "Create a workspace", status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *body[tenant.NewTenant]) (tenant.Tenant, error) {
			return tenants.Create(ctx, c.Principal, in.Body)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/tenants", summary: "List workspaces"},
		func(ctx context.Context, c access.Caller, page *db.Page) (tenant.List, error) {
			return tenants.List(ctx, c.Principal, *page)
		})
	a.members(tenants)
	a.agents(tenants)
}

func (a *API) members(tenants *tenant.Service) {
	type roleInput struct {
		UserID string `path:"user_id"`
		Body   tenant.MemberChange
	}
	type removalInput struct {
		tenant.RemovalOptions

		UserID string `path:"user_id"`
	}
	handle(a, route{method: http.MethodPost, path: "/v1/members", summary: "Add a member", status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *body[tenant.NewMember]) (tenant.Member, error) {
			return tenants.AddMember(ctx, c.Principal, in.Body)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/members", summary: "List members"},
		func(ctx context.Context, c access.Caller, page *db.Page) (tenant.MemberList, error) {
			return tenants.Members(ctx, c.Principal, *page)
		})
	handle(a, route{method: http.MethodPatch, path: "/v1/members/{user_id}", summary: "Change a role"},
		func(ctx context.Context, c access.Caller, in *roleInput) (tenant.Member, error) {
			return tenants.UpdateMember(ctx, c.Principal, in.UserID, in.Body)
		})
	handle(a, route{method: http.MethodDelete, path: "/v1/members/{user_id}", summary: "Remove a member"},
		func(ctx context.Context, c access.Caller, in *removalInput) (tenant.Removal, error) {
			return tenants.RemoveMember(ctx, c.Principal, in.UserID, in.RemovalOptions)
		})
}

func (a *API) agents(tenants *tenant.Service) {
	type changeInput struct {
		AgentPath

		Body tenant.AgentChange
	}
	handle(a, route{method: http.MethodPost, path: "/v1/agents", summary: "Create an agent", status: http.StatusCreated},
		func(ctx context.Context, c access.Caller, in *body[tenant.NewAgent]) (tenant.Agent, error) {
			return tenants.CreateAgent(ctx, c.Principal, in.Body)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/agents", summary: "List agents"},
		func(ctx context.Context, c access.Caller, page *db.Page) (tenant.AgentList, error) {
			return tenants.Agents(ctx, c.Principal, *page)
		})
	handle(a, route{method: http.MethodGet, path: "/v1/agents/{agent}", summary: "Get an agent"},
		func(ctx context.Context, c access.Caller, in *AgentPath) (tenant.Agent, error) {
			return tenants.Agent(ctx, c.Principal, in.Agent)
		})
	handle(a, route{method: http.MethodPatch, path: "/v1/agents/{agent}", summary: "Edit an agent"},
		func(ctx context.Context, c access.Caller, in *changeInput) (tenant.Agent, error) {
			return tenants.UpdateAgent(ctx, c.Principal, in.Agent, in.Body)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/agents/{agent}/archive", summary: "Archive an agent"},
		func(ctx context.Context, c access.Caller, in *AgentPath) (tenant.Agent, error) {
			return tenants.ArchiveAgent(ctx, c.Principal, in.Agent)
		})
	handle(a, route{method: http.MethodPost, path: "/v1/agents/{agent}/restore", summary: "Restore an archived agent"},
		func(ctx context.Context, c access.Caller, in *AgentPath) (tenant.Agent, error) {
			return tenants.RestoreAgent(ctx, c.Principal, in.Agent)
		})
}
