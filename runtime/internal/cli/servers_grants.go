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

// granteeFlags makes a command take one agent or one user.
func granteeFlags(cmd *cobra.Command, grant *mcpclient.Grant) *cobra.Command {
	cmd.Flags().StringVar(&grant.AgentID, "agent", "", "an `agent`, by key or id")
	cmd.Flags().StringVar(&grant.UserID, "user", "", "a `user`")
	cmd.MarkFlagsOneRequired("agent", "user")
	cmd.MarkFlagsMutuallyExclusive("agent", "user")
	return cmd
}

func (in *invocation) grantServer() *cobra.Command {
	var req api.GrantRequest
	cmd := in.verb("grant SERVER", "Let an agent or a user use a server's tools, in place of any earlier grant", func(ctx context.Context, c *client.Client, args []string) error {
		grant := c.WithLongTimeout().GrantToAgent
		if req.UserID != "" {
			grant = c.WithLongTimeout().GrantToUser
		}
		made, err := grant(ctx, args[0], req)
		if err != nil {
			return err
		}
		in.warnOfGrants(made)
		return in.print(made, record(grantFields(made)...))
	})
	cmd.Example = "  dewee mcp grant files --agent default --allow 'read_*,list_directory'"
	cmd.Flags().StringSliceVar(&req.ToolAllow, "allow", nil, "the only tools to allow, where * stands for anything")
	cmd.Flags().StringSliceVar(&req.ToolDeny, "deny", nil, "tools to refuse, even if allowed")
	expectedVersionFlag(cmd, &req.ExpectedVersion, "refuse unless the earlier grant is at this `version`")
	return granteeFlags(cmd, &req.Grant)
}

func (in *invocation) warnOfGrants(grants ...mcpclient.Grant) {
	for _, grant := range grants {
		for _, warning := range grant.Warnings {
			in.say("Warning for %s: %s.", cmp.Or(grant.AgentKey, grant.UserID), warning)
		}
	}
}

func (in *invocation) revokeServer() *cobra.Command {
	var grant mcpclient.Grant
	return granteeFlags(in.verb("revoke SERVER", "Take away an agent's or a user's grant", func(ctx context.Context, c *client.Client, args []string) error {
		if grant.UserID != "" {
			return in.reportDone(c.RevokeUserGrant(ctx, args[0], grant.UserID, db.PreconditionQuery{}), "Revoked.")
		}
		return in.reportDone(c.RevokeAgentGrant(ctx, args[0], grant.AgentID, db.PreconditionQuery{}), "Revoked.")
	}), &grant)
}

func (in *invocation) serverGrants() *cobra.Command {
	return in.verb("grants SERVER", "List who may use a server's tools", func(ctx context.Context, c *client.Client, args []string) error {
		listed, err := c.ListGrants(ctx, args[0])
		if err != nil {
			return err
		}
		if len(listed.Grants) == 0 {
			in.say("Nobody may use %s yet.", args[0])
		}
		in.warnOfGrants(listed.Grants...)
		return in.print(listed, table(listed.Grants, grantFields))
	})
}

func grantFields(g mcpclient.Grant) []field {
	return []field{
		{"Agent", g.AgentKey}, {"User", g.UserID},
		{"Allow", cmp.Or(strings.Join(g.ToolAllow, ", "), "*")}, {"Deny", strings.Join(g.ToolDeny, ", ")},
		{"Version", strconv.FormatInt(g.Version, 10)},
	}
}
