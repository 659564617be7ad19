package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
)

func (inv *invocation) keys() *cobra.Command {
	revoke := inv.apiCommand("revoke KEY", "End a key, named by its id or prefix", func(ctx context.Context, c *client.Client, args []string) error {
		id, err := resolveKeyID(ctx, c, args[0])
		if err != nil {
			return err
		}
		return show(inv, keyFields)(c.RevokeKey(ctx, id))
	})
	rotate := inv.apiCommand("rotate KEY", "Replace the secret of a key, named by its id, its prefix or `self`", func(ctx context.Context, c *client.Client, args []string) error {
		id, err := resolveKeyID(ctx, c, args[0])
		if err != nil {
			return err
		}
		return inv.printIssuedKey(c.RotateKey(ctx, id))
	})
	cmd := commandGroup("api-keys", "Manage API keys", inv.createKey(), listCommand(inv, "List keys", 0, keyListing, keyFields), revoke, rotate)
	cmd.Aliases = []string{"api-key", "keys"}
	return cmd
}

func (inv *invocation) createKey() *cobra.Command {
	var req apikey.NewKey
	cmd := inv.apiCommand("create [NAME]", "Create a key, and print its secret once", func(ctx context.Context, c *client.Client, args []string) error {
		req.Name = argOrFlag(args, req.Name)
		req.Scopes = strings.Fields(strings.Join(req.Scopes, " "))
		return inv.printIssuedKey(c.CreateKey(ctx, req))
	})
	cmd.Example = "  dewee api-keys create laptop --owner ada@example.com --expires-in 90d"
	flags := cmd.Flags()
	flags.StringVar(&req.Name, "name", "", "the name, if not given as the argument")
	flags.StringSliceVar(&req.Scopes, "scopes", access.ToolsRead.Names(), "any of "+strings.Join(access.AllScopes.Names(), ", "))
	flags.StringVar(&req.OwnerID, "owner", "", "the `user` that the key acts as (default yourself)")
	flags.Var((*seconds)(&req.ExpiresIn), "expires-in", "how long the key lasts, as in 12h or 90d (default for ever)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scopes", cobra.FixedCompletions(access.AllScopes.Names(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// printIssuedKey prints a new secret alone on standard output, for a script to capture.
func (inv *invocation) printIssuedKey(issued apikey.KeyWithSecret, err error) error {
	if err != nil {
		return err
	}
	if member := issued.AddedMember; member != nil {
		inv.logf("Added %s to the workspace as a member with the role %s.", member.UserID, member.Role)
	}
	inv.logf("Key %q (id %s, scopes %s). Its secret is shown only now.", issued.Name, issued.ID, strings.Join(issued.Scopes, ","))
	return inv.print(issued, string(issued.Secret)+"\n")
}

// resolveKeyID returns the id of the key that the user named. Besides an id, it accepts the prefix
// that traces show, or a whole leaked key. Those are matched here, so that a secret never goes into
// a URL.
func resolveKeyID(ctx context.Context, c *client.Client, raw string) (string, error) {
	if !strings.HasPrefix(raw, "goclaw_") {
		return raw, nil
	}
	matches, err := keysMatching(ctx, c, raw)
	switch {
	case err != nil:
		return "", err
	case len(matches) == 0:
		return "", fault.NotFound("no key has that prefix")
	case len(matches) > 1:
		return "", fault.Conflict("several keys have that prefix; name one by its id")
	}
	return matches[0].ID, nil
}

func keysMatching(ctx context.Context, c *client.Client, secretOrPrefix string) ([]apikey.Key, error) {
	list, err := keyListing.fetch(ctx, c, 0)
	return slices.DeleteFunc(list.Keys, func(k apikey.Key) bool { return !strings.HasPrefix(secretOrPrefix, k.Prefix) }), err
}

var keyListing = newListing((*client.Client).ListKeys, func(l *apikey.List) (*[]apikey.Key, *string) {
	return &l.Keys, &l.NextCursor
})

func keyFields(k apikey.Key) []field {
	return []field{
		{"ID", k.ID}, {"Name", k.Name}, {"Prefix", k.Prefix}, {"Owner", k.OwnerID},
		{"Scopes", strings.Join(k.Scopes, ",")}, {"Status", k.Status}, {"Expires", formatTime(k.ExpiresAt)},
	}
}
