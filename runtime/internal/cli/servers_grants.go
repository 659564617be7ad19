package cli

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// granteeFlags adds --agent and --user, exactly one of which must be given.
func granteeFlags(cmd *cobra.Command, grant *mcpclient.Grant) *cobra.Command {
	cmd.Flags().StringVar(&grant.AgentID, "agent", "", "an `agent`, by key or id")
	cmd.Flags().StringVar(&grant.UserID, "user", "", "a `user`")
	cmd.MarkFlagsOneRequired("agent", "user")
	cmd.MarkFlagsMutuallyExclusive("agent", "user")
	return cmd
}

func (inv *invocation) grantServer() *cobra.Command {
	var req api.GrantRequest
	cmd := inv.apiCommand("grant SERVER", "Let an agent or a user use a server's tools, in place of any earlier grant", func(ctx context.Context, c *client.Client, args []string) error {
		grant := c.WithLongTimeout().GrantToAgent
		if req.UserID != "" {
			grant = c.WithLongTimeout().GrantToUser
		}
		granted, err := grant(ctx, args[0], req)
		if err != nil {
			return err
		}
		inv.printGrantWarnings(granted)
		return inv.print(granted, record(grantFields(granted)...))
	})
	cmd.Example = "  dewee mcp grant files --agent default --allow 'read_*,list_directory'"
	cmd.Flags().StringSliceVar(&req.ToolAllow, "allow", nil, "the only tools to allow, where * stands for anything")
	cmd.Flags().StringSliceVar(&req.ToolDeny, "deny", nil, "tools to refuse, even if allowed")
	expectedVersionFlag(cmd, &req.ExpectedVersion, "refuse unless the earlier grant is at this `version`")
	return granteeFlags(cmd, &req.Grant)
}

func (inv *invocation) printGrantWarnings(grants ...mcpclient.Grant) {
	for _, grant := range grants {
		for _, warning := range grant.Warnings {
			inv.logf("Warning for %s: %s.", cmp.Or(grant.AgentKey, grant.UserID), warning)
		}
	}
}

func (inv *invocation) revokeServer() *cobra.Command {
	var grant mcpclient.Grant
	return granteeFlags(inv.apiCommand("revoke SERVER", "Take away an agent's or a user's grant", func(ctx context.Context, c *client.Client, args []string) error {
		if grant.UserID != "" {
			return inv.reportDone(c.RevokeUserGrant(ctx, args[0], grant.UserID, db.PreconditionQuery{}), "Revoked.")
		}
		return inv.reportDone(c.RevokeAgentGrant(ctx, args[0], grant.AgentID, db.PreconditionQuery{}), "Revoked.")
	}), &grant)
}

func (inv *invocation) serverGrants() *cobra.Command {
	return inv.apiCommand("grants SERVER", "List who may use a server's tools", func(ctx context.Context, c *client.Client, args []string) error {
		listed, err := c.ListGrants(ctx, args[0])
		if err != nil {
			return err
		}
		if len(listed.Grants) == 0 {
			inv.logf("Nobody may use %s yet.", args[0])
		}
		inv.printGrantWarnings(listed.Grants...)
		return inv.print(listed, table(listed.Grants, grantFields))
	})
}

func grantFields(g mcpclient.Grant) []field {
	return []field{
		{"Agent", g.AgentKey}, {"User", g.UserID},
		{"Allow", cmp.Or(strings.Join(g.ToolAllow, ", "), "*")}, {"Deny", strings.Join(g.ToolDeny, ", ")},
		{"Version", strconv.FormatInt(g.Version, 10)},
	}
}
