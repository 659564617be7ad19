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

func (in *invocation) members() *cobra.Command {
	wanted := tenant.NewMember{Role: access.Member, Kind: tenant.Person}
	add := in.verb("add USER", "Add a person or a service", func(ctx context.Context, c *client.Client, args []string) error {
		wanted.UserID = args[0]
		return show(in, memberFields)(c.AddMember(ctx, wanted))
	})
	choiceFlag(add, &wanted.Role, "role", "what their keys may do", "viewer", "member", "admin", "owner")
	choiceFlag(add, &wanted.Kind, "kind", "a service is automation that outlives its author", "person", "service")

	members := newListing((*client.Client).ListMembers, func(l *tenant.MemberList) (*[]tenant.Member, *string) {
		return &l.Members, &l.NextCursor
	})
	list := listVerb(in, "List members", 0, members, memberFields)

	var change tenant.MemberChange
	setRole := in.verb("set-role USER ROLE", "Make a member a viewer, member, admin or owner", func(ctx context.Context, c *client.Client, args []string) error {
		change.Role = access.Role(strings.ToLower(args[1]))
		return show(in, memberFields)(c.UpdateMember(ctx, args[0], change))
	})
	expectedVersionFlag(setRole, &change.ExpectedVersion, "change the role only if the member is at this `version`")

	var options tenant.RemovalOptions
	remove := in.verb("remove USER", "Remove a member and end their keys", func(ctx context.Context, c *client.Client, args []string) error {
		return show(in, removalFields)(c.RemoveMember(ctx, args[0], options))
	})
	remove.Flags().BoolVar(&options.DryRun, "dry-run", false, "list what would end, and change nothing")
	remove.Flags().BoolVar(&options.DeleteData, "delete-data", false, "also delete their personal data")
	expectedVersionQueryFlag(remove, &options.ExpectedVersion, "remove the member only if they are at this `version`")

	return noun("members", "Manage a workspace's people and services", add, in.invite(), in.resetLink(), list, setRole, remove)
}

func (in *invocation) invite() *cobra.Command {
	var wanted account.Invitation
	cmd := in.verb("invite USER", "Print the link by which a person joins and chooses a password", func(ctx context.Context, c *client.Client, args []string) error {
		wanted.UserID = args[0]
		return in.printLink(c.Invite(ctx, wanted))
	})
	choiceFlag(cmd, &wanted.Role, "role", "for someone who is no member yet (default member)", "viewer", "member", "admin", "owner")
	return cmd
}

func (in *invocation) resetLink() *cobra.Command {
	return in.verb("reset-link USER", "Print the link by which a member chooses a new password", func(ctx context.Context, c *client.Client, args []string) error {
		return in.printLink(c.CreateResetLink(ctx, args[0]))
	})
}

// printLink prints a one-time link alone on standard output, for a script to capture.
func (in *invocation) printLink(link account.Link, err error) error {
	if err != nil {
		return err
	}
	in.say("Give this link to %s (%s) alone. It works once, until %s.", link.UserID, link.Role, moment(link.ExpiresAt))
	return in.print(link, link.URL+"\n")
}

func memberFields(m tenant.Member) []field {
	return []field{{"User", m.UserID}, {"Kind", string(m.Kind)}, {"Role", string(m.Role)}, {"Added", moment(m.CreatedAt)}}
}

func removalFields(r tenant.Removal) []field {
	if r.DryRun {
		return []field{{"Would remove", r.UserID}, {"Would end", counts(r.Ended)}, {"Would keep", counts(r.Kept)}}
	}
	fields := []field{{"Removed", r.UserID}, {"Ended", counts(r.Ended)}, {"Kept", counts(r.Kept)}}
	if len(r.SignIns) > 0 {
		fields = append(fields, field{"Sign-ins", r.SignIns.Summary()})
	}
	return fields
}

func counts(byName map[string]int64) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", name, byName[name]))
	}
	return strings.Join(parts, ", ")
}
