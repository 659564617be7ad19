package cli

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
)

// granteeFlags makes a command take one agent or one user.
func granteeFlags(cmd *cobra.Command, grant *mcpclient.Grant) *cobra.Command {
	cmd.Flags().StringVar(&grant.AgentID, "agent", "", "an `agent`, by key or id")
	cmd.Flags().StringVar(&grant.UserID, "user", "", "a `user`")
	cmd.MarkFlagsOneRequired("agent", "user")
	cmd.MarkFlagsMutuallyExclusive("agent", "user")
	return cmd
}

func granteeKind(grant mcpclient.Grant) string {
	if grant.UserID != "" {
		return mcpclient.KindUser
	}
	return mcpclient.KindAgent
}

func (in *invocation) grantServer() *cobra.Command {
	var (
		wanted       mcpclient.Grant
		precondition db.Precondition
	)
	cmd := in.verb("grant SERVER", "Let an agent or a user use a server's tools, in place of any earlier grant", func(ctx context.Context, c *client, args []string) error {
		made, err := call[mcpclient.Grant](ctx, c.patient(), http.MethodPost, serverRoute(args[0], "grants", granteeKind(wanted)), struct {
			mcpclient.Grant
			db.Precondition
		}{wanted, precondition})
		if err != nil {
			return err
		}
		in.warnOfGrants(made)
		return in.print(made, record(grantFields(made)...))
	})
	cmd.Example = "  dewee mcp grant files --agent default --allow 'read_*,list_directory'"
	cmd.Flags().StringSliceVar(&wanted.ToolAllow, "allow", nil, "the only tools to allow, where * stands for anything")
	cmd.Flags().StringSliceVar(&wanted.ToolDeny, "deny", nil, "tools to refuse, even if allowed")
	expectedVersionFlag(cmd, &precondition.ExpectedVersion, "refuse unless the earlier grant is at this `version`")
	return granteeFlags(cmd, &wanted)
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
	return granteeFlags(in.verb("revoke SERVER", "Take away an agent's or a user's grant", func(ctx context.Context, c *client, args []string) error {
		return in.remove(ctx, c, serverRoute(args[0], "grants", granteeKind(grant), cmp.Or(grant.UserID, grant.AgentID)), "Revoked.")
	}), &grant)
}

func (in *invocation) serverGrants() *cobra.Command {
	return in.verb("grants SERVER", "List who may use a server's tools", func(ctx context.Context, c *client, args []string) error {
		listed, err := call[mcpclient.Grants](ctx, c, http.MethodGet, serverRoute(args[0], "grants"), nil)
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
