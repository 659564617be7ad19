package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

func (inv *invocation) members() *cobra.Command {
	req := tenant.NewMember{Role: access.Member, Kind: tenant.Person}
	add := inv.apiCommand("add USER", "Add a person or a service", func(ctx context.Context, c *client.Client, args []string) error {
		req.UserID = args[0]
		return show(inv, memberFields)(c.AddMember(ctx, req))
	})
	choiceFlag(add, &req.Role, "role", "what their keys may do", "viewer", "member", "admin", "owner")
	choiceFlag(add, &req.Kind, "kind", "a service is automation that outlives its author", "person", "service")

	members := newListing((*client.Client).ListMembers, func(l *tenant.MemberList) (*[]tenant.Member, *string) {
		return &l.Members, &l.NextCursor
	})
	list := listCommand(inv, "List members", 0, members, memberFields)

	var change tenant.MemberChange
	setRole := inv.apiCommand("set-role USER ROLE", "Make a member a viewer, member, admin or owner", func(ctx context.Context, c *client.Client, args []string) error {
		change.Role = access.Role(strings.ToLower(args[1]))
		return show(inv, memberFields)(c.UpdateMember(ctx, args[0], change))
	})
	expectedVersionFlag(setRole, &change.ExpectedVersion, "change the role only if the member is at this `version`")

	var options tenant.RemovalOptions
	remove := inv.apiCommand("remove USER", "Remove a member and end their keys", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, removalFields)(c.RemoveMember(ctx, args[0], options))
	})
	remove.Flags().BoolVar(&options.DryRun, "dry-run", false, "list what would end, and change nothing")
	remove.Flags().BoolVar(&options.DeleteData, "delete-data", false, "also delete their personal data")
	expectedVersionQueryFlag(remove, &options.ExpectedVersion, "remove the member only if they are at this `version`")

	return commandGroup("members", "Manage a workspace's people and services", add, inv.invite(), inv.resetLink(), list, setRole, remove)
}

func (inv *invocation) invite() *cobra.Command {
	var req account.Invitation
	cmd := inv.apiCommand("invite USER", "Print the link by which a person joins and chooses a password", func(ctx context.Context, c *client.Client, args []string) error {
		req.UserID = args[0]
		return inv.printLink(c.Invite(ctx, req))
	})
	choiceFlag(cmd, &req.Role, "role", "for someone who is no member yet (default member)", "viewer", "member", "admin", "owner")
	return cmd
}

func (inv *invocation) resetLink() *cobra.Command {
	return inv.apiCommand("reset-link USER", "Print the link by which a member chooses a new password", func(ctx context.Context, c *client.Client, args []string) error {
		return inv.printLink(c.CreateResetLink(ctx, args[0]))
	})
}

// printLink prints a one-time link alone on standard output, for a script to capture.
func (inv *invocation) printLink(link account.Link, err error) error {
	if err != nil {
		return err
	}
	inv.logf("Give this link to %s (%s) alone. It works once, until %s.", link.UserID, link.Role, formatTime(link.ExpiresAt))
	return inv.print(link, link.URL+"\n")
}

func memberFields(m tenant.Member) []field {
	return []field{{"User", m.UserID}, {"Kind", string(m.Kind)}, {"Role", string(m.Role)}, {"Added", formatTime(m.CreatedAt)}}
}

func removalFields(r tenant.Removal) []field {
	if r.DryRun {
		return []field{{"Would remove", r.UserID}, {"Would end", formatCounts(r.Ended)}, {"Would keep", formatCounts(r.Kept)}}
	}
	fields := []field{{"Removed", r.UserID}, {"Ended", formatCounts(r.Ended)}, {"Kept", formatCounts(r.Kept)}}
	if len(r.SignIns) > 0 {
		fields = append(fields, field{"Sign-ins", r.SignIns.Summary()})
	}
	return fields
}

func formatCounts(byName map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", name, byName[name]))
	}
	return strings.Join(parts, ", ")
}
