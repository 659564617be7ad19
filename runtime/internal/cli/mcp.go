package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
	"github.com/dewee-mcp/dewee/runtime/internal/server/clientconfig"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

const publicOffMessage = "Public MCP is off. Start the instance with GOCLAW_MCP_PUBLIC_ENABLED=1 to turn it on."

// An mcpEndpoint is an endpoint that connect-config can point a client at.
type mcpEndpoint struct {
	path, variable, scope, offMessage string
	state                             func(api.PublicStatus) (url string, enabled bool)
}

var mcpEndpoints = map[string]mcpEndpoint{
	"public": {
		mcpserver.Path, clientconfig.TokenVariable, "an MCP scope", publicOffMessage,
		func(s api.PublicStatus) (string, bool) { return s.URL, s.Enabled },
	},
	"workspace": {
		mcpserver.WorkspacePath, clientconfig.WorkspaceTokenVariable, "a workspace scope",
		"Workspace MCP is off. Start the instance with GOCLAW_MCP_WORKSPACE_ENABLED=1 to turn it on.",
		func(s api.PublicStatus) (string, bool) { return s.Workspace.URL, s.Workspace.Enabled },
	},
}

func (inv *invocation) mcp() *cobra.Command {
	status := inv.apiCommand("status", "Show each MCP endpoint's switch, URL, limits and tools", func(ctx context.Context, c *client.Client, _ []string) error {
		return show(inv, statusFields)(c.GetStatus(ctx))
	})
	return commandGroup("mcp", "Connect AI clients, and manage external MCP servers", append(inv.serverCommands(), status, inv.connectConfig())...)
}

func statusFields(s api.PublicStatus) []field {
	limits := s.Limits
	return []field{
		{"Public MCP", onOff(s.Enabled)},
		{"URL", s.URL},
		{"Protocol", strings.Join(s.ProtocolVersions, ", ")},
		{"OAuth sign-in", onOff(s.OAuth)},
		{"Server token", onOff(s.ServerToken)},
		{"Tools", exportedNames(s.Tools)},
		{"Request body", fmt.Sprintf("%d bytes", limits.MaxBodyBytes)},
		{"Requests", fmt.Sprintf("%d a minute per credential, in bursts of %d", limits.RequestsPerMinute, limits.Burst)},
		{"Tool calls", fmt.Sprintf("%d at once per credential, %d s each", limits.MaxConcurrentToolCalls, limits.ToolCallTimeoutSeconds)},
		{"Streams", fmt.Sprintf("%d per credential", limits.MaxStreams)},
		{"Failures", fmt.Sprintf("%d a minute per credential, %d tracked in all", limits.FailuresPerMinute, limits.GlobalFailuresPerMinute)},
		{"Shared budget", sharedBudget(limits)},
		{"Redis", redisStates[s.Redis]},
		{"Workspace MCP", fmt.Sprintf("%s, with config writes %s", onOff(s.Workspace.Enabled), onOff(s.Workspace.ConfigWrite))},
		{"Workspace URL", s.Workspace.URL},
		{"Workspace tools", exportedNames(s.Workspace.Tools)},
		{"Workspace limits", fmt.Sprintf("%d requests a minute and %d calls at once per credential", s.Workspace.RequestsPerMinute, s.Workspace.MaxConcurrentToolCalls)},
	}
}

var redisStates = map[api.RedisState]string{
	api.RedisOff:         "off; each replica limits by itself",
	api.RedisConnected:   "connected; limits hold across replicas",
	api.RedisUnavailable: "unavailable; this replica limits by itself, and its log has the cause",
}

func sharedBudget(limits api.PublicLimits) string {
	var parts []string
	if n := limits.TenantRequestsPerMinute; n > 0 {
		parts = append(parts, fmt.Sprintf("%d requests a minute", n))
	}
	if n := limits.TenantMaxConcurrentToolCalls; n > 0 {
		parts = append(parts, fmt.Sprintf("%d calls at once", n))
	}
	if len(parts) == 0 {
		return "none"
	}
	return strings.Join(parts, " and ") + " per workspace"
}

func exportedNames(tools []api.ToolInfo) string {
	var names []string
	for _, tool := range tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, ", ")
}

func (inv *invocation) connectConfig() *cobra.Command {
	clientName, endpointName, auth, agent := "generic", "public", string(clientconfig.Key), ""
	cmd := inv.command("connect-config", "Print the configuration that connects an MCP client", func(ctx context.Context, _ []string) error {
		endpoint, auth := mcpEndpoints[endpointName], clientconfig.Auth(auth)
		url, err := inv.endpointURL(ctx, endpoint, auth)
		if err != nil {
			return err
		}
		snippet, err := clientconfig.For(clientName, url, agent, auth)
		if err != nil {
			return err
		}
		if file := cmp.Or(snippet.File, "your client's settings"); auth == clientconfig.OAuth {
			inv.logf("Add this to %s, then sign in when the client asks.", file)
		} else {
			inv.logf("Add this to %s, and set %s to a key with %s.", file, endpoint.variable, endpoint.scope)
		}
		return inv.print(snippet, snippet.Text)
	})
	choiceFlag(cmd, &clientName, "client", "the client", clientconfig.Clients()...)
	choiceFlag(cmd, &endpointName, "endpoint", "the endpoint", "public", "workspace")
	choiceFlag(cmd, &auth, "auth", "how the client gets in", string(clientconfig.Key), string(clientconfig.OAuth))
	cmd.Flags().StringVar(&agent, "agent", "", "the `agent` whose memory the client uses, by key or id")
	return cmd
}

// endpointURL asks the instance for the endpoint's URL. Someone who only uses an MCP client may have
// no credential that can ask, so on failure the URL is derived from --server or the local settings.
func (inv *invocation) endpointURL(ctx context.Context, endpoint mcpEndpoint, auth clientconfig.Auth) (string, error) {
	origin, err := inv.serverOrigin()
	if err != nil {
		return "", err
	}
	c, err := inv.connect(ctx)
	if err == nil {
		defer c.Close()
		var status api.PublicStatus
		if status, err = c.GetStatus(ctx); err == nil {
			url, enabled := endpoint.state(status)
			if !enabled {
				inv.logf("%s", endpoint.offMessage)
			}
			if auth == clientconfig.OAuth && !status.OAuth {
				inv.logf("OAuth is off. Start the instance with GOCLAW_MCP_PUBLIC_OAUTH_ENABLED=1 to turn it on.")
			}
			return url, nil
		}
	}
	if origin == "" {
		settings, _, _ := config.Load(inv.configPath)
		origin = cmp.Or(settings.PublicURL, gatewayFromEnvironment().url)
		inv.logf("Assuming %s (%v).", origin, err)
	}
	return origin + endpoint.path, ctx.Err()
}
