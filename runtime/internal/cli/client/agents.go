package client

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

// CreateAgent creates an agent.
func (c *Client) CreateAgent(ctx context.Context, req tenant.NewAgent) (tenant.Agent, error) {
	return call[tenant.Agent](ctx, c, http.MethodPost, "/v1/agents", req)
}

// ListAgents returns a page of agents.
func (c *Client) ListAgents(ctx context.Context, page db.Page) (tenant.AgentList, error) {
	return call[tenant.AgentList](ctx, c, http.MethodGet, "/v1/agents"+query(page), nil)
}

// GetAgent returns an agent, by key or id.
func (c *Client) GetAgent(ctx context.Context, agent string) (tenant.Agent, error) {
	return call[tenant.Agent](ctx, c, http.MethodGet, route("/v1/agents/{agent}", agent), nil)
}

// UpdateAgent changes an agent's name or description.
func (c *Client) UpdateAgent(ctx context.Context, agent string, change tenant.AgentChange) (tenant.Agent, error) {
	return call[tenant.Agent](ctx, c, http.MethodPatch, route("/v1/agents/{agent}", agent), change)
}

// ArchiveAgent takes an agent out of use, and keeps its memory.
func (c *Client) ArchiveAgent(ctx context.Context, agent string) (tenant.Agent, error) {
	return call[tenant.Agent](ctx, c, http.MethodPost, route("/v1/agents/{agent}/archive", agent), nil)
}

// RestoreAgent puts an archived agent back in use.
func (c *Client) RestoreAgent(ctx context.Context, agent string) (tenant.Agent, error) {
	return call[tenant.Agent](ctx, c, http.MethodPost, route("/v1/agents/{agent}/restore", agent), nil)
}

// GetBehavior returns an agent's instructions and models.
func (c *Client) GetBehavior(ctx context.Context, agent string) (llm.Behavior, error) {
	return call[llm.Behavior](ctx, c, http.MethodGet, route("/v1/agents/{agent}/behavior", agent), nil)
}

// UpdateBehavior changes an agent's instructions or models.
func (c *Client) UpdateBehavior(ctx context.Context, agent string, change llm.BehaviorChange) (llm.Behavior, error) {
	return call[llm.Behavior](ctx, c, http.MethodPatch, route("/v1/agents/{agent}/behavior", agent), change)
}
