package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// secretFlags are the flags that carry secrets. Each has a form that keeps the value off the command
// line, where other users of the machine could see it.
type secretFlags struct {
	apiKey       string
	headers, env []string
}

func (f *secretFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.apiKey, "api-key", "", "a bearer `token`, or - to read it from standard input")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "a `Name:value` to send, where the value - is read from standard input; may be repeated")
	flags.StringArrayVarP(&f.env, "env", "e", nil, "a stdio server's `NAME=value`, or NAME to take yours; may be repeated")
}

func (f *secretFlags) given() bool { return f.apiKey != "" || len(f.headers)+len(f.env) > 0 }

func (f *secretFlags) read(ctx context.Context, inv *invocation) (c mcpclient.Credentials, err error) {
	if c.APIKey = f.apiKey; c.APIKey == "-" {
		if c.APIKey, err = inv.readSecret(ctx, "API key"); err != nil {
			return c, err
		}
	}
	c.Headers = map[string]string{}
	for _, raw := range f.headers {
		at := strings.IndexAny(raw, ":=")
		if at < 0 {
			return c, fault.Invalid("--header takes a name, a colon and a value")
		}
		name, value := raw[:at], strings.TrimSpace(raw[at+1:])
		if value == "-" {
			if value, err = inv.readSecret(ctx, name+" header"); err != nil {
				return c, err
			}
		}
		c.Headers[name] = value
	}
	c.Env, err = parseAssignments("--env", f.env)
	return c, err
}

// unsetFlags name the stored secrets to remove.
type unsetFlags struct {
	apiKey       bool
	headers, env []string
}

func (f *unsetFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.apiKey, "unset-api-key", false, "remove the API key")
	cmd.Flags().StringSliceVar(&f.headers, "unset-header", nil, "headers to remove")
	cmd.Flags().StringSliceVar(&f.env, "unset-env", nil, "variables to remove")
}

// change returns a change that sets the given secrets, removes those that f names, and keeps the rest.
func (f *unsetFlags) change(given mcpclient.Credentials) mcpclient.CredentialsChange {
	return mcpclient.CredentialsChange{
		APIKey: ptrIf(f.apiKey || given.APIKey != "", given.APIKey), Headers: mergePatch(given.Headers, f.headers), Env: mergePatch(given.Env, f.env),
	}
}

// mergePatch returns changes to a map of secrets, in which a nil value removes its key.
func mergePatch(set map[string]string, unset []string) map[string]*string {
	changes := map[string]*string{}
	for _, key := range unset {
		changes[key] = nil
	}
	for key, value := range set {
		changes[key] = &value
	}
	return changes
}

// parseAssignments parses NAME=value pairs. A bare NAME takes its value from the environment.
func parseAssignments(flag string, raw []string) (map[string]string, error) {
	values := map[string]string{}
	for i, assignment := range raw {
		name, value, given := strings.Cut(assignment, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given { // the error omits the text, which may be a secret
				return nil, fault.Invalid("%s number %d is neither NAME=value nor a variable that is set", flag, i+1)
			}
		}
		values[name] = value
	}
	return values, nil
}

func secretFields(names mcpclient.SecretNames) []field {
	key := ""
	if names.HasAPIKey {
		key = "stored"
	}
	return []field{{"API key", key}, {"Headers", strings.Join(names.Headers, ", ")}, {"Env", strings.Join(names.Env, ", ")}}
}

func (inv *invocation) serverCredentials() *cobra.Command {
	var (
		secrets       secretFlags
		unset         unsetFlags
		user, channel string
	)
	get := inv.apiCommand("get SERVER", "Name the secrets that are stored", func(ctx context.Context, c *client.Client, args []string) error {
		get := c.GetUserCredentials
		if channel != "" {
			get = c.GetChannelCredentials
		}
		names, err := get(ctx, args[0], cmp.Or(channel, user))
		if err != nil {
			return err
		}
		return inv.print(names, cmp.Or(record(secretFields(names.SecretNames)...), "None are stored.\n"))
	})
	set := inv.apiCommand("set SERVER", "Store secrets, and keep those that are not named", func(ctx context.Context, c *client.Client, args []string) error {
		req, err := secrets.read(ctx, inv)
		if err != nil {
			return err
		}
		update := c.UpdateUserCredentials
		if channel != "" {
			update = c.UpdateChannelCredentials
		}
		fields := func(stored mcpclient.StoredCredentials) []field { return secretFields(stored.SecretNames) }
		change := api.CredentialsChange{CredentialsChange: unset.change(req)}
		return show(inv, fields)(update(ctx, args[0], cmp.Or(channel, user), change))
	})
	secrets.addTo(set)
	unset.addTo(set)
	remove := inv.apiCommand("delete SERVER", "Delete the secrets", func(ctx context.Context, c *client.Client, args []string) error {
		remove := c.DeleteUserCredentials
		if channel != "" {
			remove = c.DeleteChannelCredentials
		}
		return inv.reportDone(remove(ctx, args[0], cmp.Or(channel, user), db.PreconditionQuery{}), "Deleted.")
	})
	for _, cmd := range []*cobra.Command{get, set, remove} {
		cmd.Flags().StringVar(&user, "user", "", "with the gateway token, the `user` (default: the key's owner)")
		choiceFlag(cmd, &channel, "channel", "a channel, in place of a user", trace.ChannelAPI, trace.ChannelDashboard, trace.ChannelWorkflow)
		cmd.MarkFlagsMutuallyExclusive("user", "channel")
	}
	return commandGroup("credentials", "Manage a user's or a channel's own secrets for a server", get, set, remove)
}
