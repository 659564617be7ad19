package api

import (
	"context"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// PublicStatus is how the public MCP endpoint is set up.
type PublicStatus struct {
	Enabled          bool         `json:"enabled"`
	URL              string       `json:"url"`
	OAuth            bool         `json:"oauth" doc:"Whether clients can sign in, to whichever endpoints are on."`
	ServerToken      bool         `json:"server_token" doc:"Whether GOCLAW_MCP_SERVER_TOKEN is set."`
	ProtocolVersions []string     `json:"protocol_versions"`
	Limits           PublicLimits `json:"limits"`
	Redis            RedisState   `json:"redis" enum:"off,connected,unavailable" doc:"As the replica that answers sees it. Unless connected, that replica limits by itself."`
	Tools            []ToolInfo   `json:"tools"`

	Workspace WorkspaceStatus `json:"workspace"`
}

// RedisState says whether limits hold across replicas.
type RedisState string

// The states of Redis.
const (
	RedisOff         RedisState = "off"
	RedisConnected   RedisState = "connected"
	RedisUnavailable RedisState = "unavailable"
)

// WorkspaceStatus is how the workspace endpoint is set up.
type WorkspaceStatus struct {
	Enabled                bool       `json:"enabled"`
	ConfigWrite            bool       `json:"config_write" doc:"Whether workspace.configure has any effect."`
	URL                    string     `json:"url"`
	RequestsPerMinute      int        `json:"requests_per_minute"`
	MaxConcurrentToolCalls int        `json:"max_concurrent_tool_calls"`
	Tools                  []ToolInfo `json:"tools"`
}

// PublicLimits are the public endpoint's limits. Each is per credential, unless named Global or Tenant.
type PublicLimits struct {
	MaxBodyBytes            int `json:"max_body_bytes"`
	RequestsPerMinute       int `json:"requests_per_minute"`
	Burst                   int `json:"burst"`
	MaxConcurrentToolCalls  int `json:"max_concurrent_tool_calls"`
	MaxStreams              int `json:"max_streams"`
	ToolCallTimeoutSeconds  int `json:"tool_call_timeout_seconds"`
	FailuresPerMinute       int `json:"failures_per_minute"`
	GlobalFailuresPerMinute int `json:"global_failures_per_minute"`

	TenantRequestsPerMinute      int `json:"tenant_requests_per_minute,omitempty" doc:"Absent if there is no limit."`
	TenantMaxConcurrentToolCalls int `json:"tenant_max_concurrent_tool_calls,omitempty" doc:"Absent if there is no limit."`
}

// ToolInfo describes a tool as it appears to a key that has all of the endpoint's scopes.
type ToolInfo struct {
	Name     string   `json:"name"`
	Title    string   `json:"title"`
	ReadOnly bool     `json:"read_only"`
	Actions  []string `json:"actions,omitempty"`
}

// Status adds the route that reports how the MCP endpoints are set up.
func (a *API) Status(status func() PublicStatus) {
	handle(a, route{method: http.MethodGet, path: "/v1/mcp/public/status", summary: "Get the public MCP status"},
		func(_ context.Context, c access.Caller, _ *struct{}) (PublicStatus, error) {
			return status(), c.Require(access.OperatorRead)
		})
}
