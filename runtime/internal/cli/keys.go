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

func (in *invocation) keys() *cobra.Command {
	revoke := in.verb("revoke KEY", "End a key, named by its id or prefix", func(ctx context.Context, c *client.Client, args []string) error {
		id, err := keyID(ctx, c, args[0])
		if err != nil {
			return err
		}
		return show(in, keyFields)(c.RevokeKey(ctx, id))
	})
	rotate := in.verb("rotate KEY", "Replace the secret of a key, named by its id, its prefix or `self`", func(ctx context.Context, c *client.Client, args []string) error {
		id, err := keyID(ctx, c, args[0])
		if err != nil {
			return err
		}
		return in.printIssuedKey(c.RotateKey(ctx, id))
	})
	cmd := noun("api-keys", "Manage API keys", in.createKey(), listVerb(in, "List keys", 0, keyListing, keyFields), revoke, rotate)
	cmd.Aliases = []string{"api-key", "keys"}
	return cmd
}

func (in *invocation) createKey() *cobra.Command {
	var wanted apikey.NewKey
	cmd := in.verb("create [NAME]", "Create a key, and print its secret once", func(ctx context.Context, c *client.Client, args []string) error {
		wanted.Name = nameFromEither(args, wanted.Name)
		wanted.Scopes = strings.Fields(strings.Join(wanted.Scopes, " "))
		return in.printIssuedKey(c.CreateKey(ctx, wanted))
	})
	cmd.Example = "  dewee api-keys create laptop --owner ada@example.com --expires-in 90d"
	flags := cmd.Flags()
	flags.StringVar(&wanted.Name, "name", "", "the name, if not given as the argument")
	flags.StringSliceVar(&wanted.Scopes, "scopes", access.ToolsRead.Names(), "any of "+strings.Join(access.AllScopes.Names(), ", "))
	flags.StringVar(&wanted.OwnerID, "owner", "", "the `user` that the key acts as (default yourself)")
	flags.Var((*lifetime)(&wanted.ExpiresIn), "expires-in", "how long the key lasts, as in 12h or 90d (default for ever)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("scopes", cobra.FixedCompletions(access.AllScopes.Names(), cobra.ShellCompDirectiveNoFileComp)))
	return cmd
}

// printIssuedKey prints a new secret alone on standard output, for a script to capture.
func (in *invocation) printIssuedKey(issued apikey.Issued, err error) error {
	if err != nil {
		return err
	}
	if member := issued.AddedMember; member != nil {
		in.say("Added %s to the workspace as a member with the role %s.", member.UserID, member.Role)
	}
	in.say("Key %q (id %s, scopes %s). Its secret is shown only now.", issued.Name, issued.ID, strings.Join(issued.Scopes, ","))
	return in.print(issued, string(issued.Secret)+"\n")
}

// keyID also accepts the prefix by which traces name a key, or the whole of a
// leaked key, which must not go into a URL.
func keyID(ctx context.Context, c *client.Client, typed string) (string, error) {
	if !strings.HasPrefix(typed, "goclaw_") {
		return typed, nil
	}
	matches, err := keysMatching(ctx, c, typed)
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
		{"Scopes", strings.Join(k.Scopes, ",")}, {"Status", k.Status}, {"Expires", moment(k.ExpiresAt)},
	}
}
