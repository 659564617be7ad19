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

// secretFlags each have a form that keeps the value off the command line, which other users can see.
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

func (f *secretFlags) read(ctx context.Context, in *invocation) (c mcpclient.Credentials, err error) {
	if c.APIKey = f.apiKey; c.APIKey == "-" {
		if c.APIKey, err = in.readSecret(ctx, "API key"); err != nil {
			return c, err
		}
	}
	c.Headers = map[string]string{}
	for _, typed := range f.headers {
		at := strings.IndexAny(typed, ":=")
		if at < 0 {
			return c, fault.Invalid("--header takes a name, a colon and a value")
		}
		name, value := typed[:at], strings.TrimSpace(typed[at+1:])
		if value == "-" {
			if value, err = in.readSecret(ctx, name+" header"); err != nil {
				return c, err
			}
		}
		c.Headers[name] = value
	}
	c.Env, err = assignments("--env", f.env)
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

// change sets the given secrets, removes those that the flags name, and keeps the rest.
func (f *unsetFlags) change(given mcpclient.Credentials) mcpclient.CredentialsChange {
	return mcpclient.CredentialsChange{
		APIKey: when(f.apiKey || given.APIKey != "", given.APIKey), Headers: patch(given.Headers, f.headers), Env: patch(given.Env, f.env),
	}
}

func patch(set map[string]string, unset []string) map[string]*string {
	changes := map[string]*string{}
	for _, key := range unset {
		changes[key] = nil
	}
	for key, value := range set {
		changes[key] = &value
	}
	return changes
}

// assignments reads NAME=value, or NAME for the value that it has here.
func assignments(flag string, typed []string) (map[string]string, error) {
	values := map[string]string{}
	for i, assignment := range typed {
		name, value, given := strings.Cut(assignment, "=")
		if !given {
			if value, given = os.LookupEnv(name); !given { // not quoted, since it may be a value that lost its name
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

func (in *invocation) serverCredentials() *cobra.Command {
	var (
		secrets       secretFlags
		unset         unsetFlags
		user, channel string
	)
	get := in.verb("get SERVER", "Name the secrets that are stored", func(ctx context.Context, c *client.Client, args []string) error {
		get := c.GetUserCredentials
		if channel != "" {
			get = c.GetChannelCredentials
		}
		names, err := get(ctx, args[0], cmp.Or(channel, user))
		if err != nil {
			return err
		}
		return in.print(names, cmp.Or(record(secretFields(names.SecretNames)...), "None are stored.\n"))
	})
	set := in.verb("set SERVER", "Store secrets, and keep those that are not named", func(ctx context.Context, c *client.Client, args []string) error {
		wanted, err := secrets.read(ctx, in)
		if err != nil {
			return err
		}
		update := c.UpdateUserCredentials
		if channel != "" {
			update = c.UpdateChannelCredentials
		}
		fields := func(stored mcpclient.StoredCredentials) []field { return secretFields(stored.SecretNames) }
		change := api.CredentialsChange{CredentialsChange: unset.change(wanted)}
		return show(in, fields)(update(ctx, args[0], cmp.Or(channel, user), change))
	})
	secrets.addTo(set)
	unset.addTo(set)
	remove := in.verb("delete SERVER", "Delete the secrets", func(ctx context.Context, c *client.Client, args []string) error {
		remove := c.DeleteUserCredentials
		if channel != "" {
			remove = c.DeleteChannelCredentials
		}
		return in.reportDone(remove(ctx, args[0], cmp.Or(channel, user), db.PreconditionQuery{}), "Deleted.")
	})
	for _, cmd := range []*cobra.Command{get, set, remove} {
		cmd.Flags().StringVar(&user, "user", "", "with the gateway token, the `user` (default: the key's owner)")
		choiceFlag(cmd, &channel, "channel", "a channel, in place of a user", trace.ChannelAPI, trace.ChannelDashboard, trace.ChannelWorkflow)
		cmd.MarkFlagsMutuallyExclusive("user", "channel")
	}
	return noun("credentials", "Manage a user's or a channel's own secrets for a server", get, set, remove)
}
