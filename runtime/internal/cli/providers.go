package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

const (
	providerURLHelp = "its `URL`, as in https://api.openai.com/v1"
	providerKeyHelp = "its `key`, or - to read it from standard input"
)

func (in *invocation) providers() *cobra.Command {
	list := listVerb(in, "List the providers", 0, providerListing, providerFields)
	get := in.verb("get PROVIDER", "Show a provider", func(ctx context.Context, c *client.Client, args []string) error {
		return show(in, providerFields)(c.GetProvider(ctx, args[0]))
	})
	var cond db.PreconditionQuery
	remove := in.verb("remove PROVIDER", "Remove a provider, with its key", func(ctx context.Context, c *client.Client, args []string) error {
		return in.reportDone(c.DeleteProvider(ctx, args[0], cond), "Removed "+args[0]+".")
	})
	expectedVersionQueryFlag(remove, &cond.ExpectedVersion, "remove it only if it is at this `version`")
	remove.Aliases = []string{"rm", "delete"}

	cmd := noun("providers", "Manage the models that answer turns", in.addProvider(), list, get, in.updateProvider(), remove, in.testProvider(), in.defaultModels())
	cmd.Aliases = []string{"provider"}
	return cmd
}

var providerListing = newListing((*client.Client).ListProviders, func(l *llm.List) (*[]llm.Provider, *string) {
	return &l.Providers, &l.NextCursor
})

func providerFields(p llm.Provider) []field {
	key := "none"
	if p.HasAPIKey {
		key = "stored"
	}
	return []field{{"Name", p.Name}, {"Type", p.Type}, {"Base URL", p.BaseURL}, {"API key", key}, {"Version", strconv.FormatInt(p.Version, 10)}}
}

// readKey replaces - with what standard input holds.
func (in *invocation) readKey(ctx context.Context, key *string) (err error) {
	if key != nil && *key == "-" {
		*key, err = in.readSecret(ctx, "API key")
	}
	return err
}

func (in *invocation) addProvider() *cobra.Command {
	var wanted llm.Definition
	cmd := in.verb("add NAME", "Add a provider", func(ctx context.Context, c *client.Client, args []string) error {
		wanted.Name = args[0]
		if err := in.readKey(ctx, &wanted.APIKey); err != nil {
			return err
		}
		added, err := c.CreateProvider(ctx, wanted)
		if err != nil {
			return err
		}
		model := added.Name
		if added.Type == llm.TypeOpenAI {
			model += "/MODEL"
		}
		defer in.say("Try it with `dewee providers test %s`, and use it with `dewee providers default %[1]s`.", model)
		return in.print(added, record(providerFields(added)...))
	})
	cmd.Aliases = []string{"create"}
	cmd.Example = `  dewee providers add openai --base-url https://api.openai.com/v1 --api-key -
  dewee providers add claude-cli --api-key -`
	choiceFlag(cmd, &wanted.Type, "type", "openai, unless the name is claude-cli", llm.TypeOpenAI, llm.TypeClaudeCLI)
	cmd.Flags().StringVar(&wanted.BaseURL, "base-url", "", providerURLHelp)
	cmd.Flags().StringVar(&wanted.APIKey, "api-key", "", providerKeyHelp)
	return cmd
}

func (in *invocation) updateProvider() *cobra.Command {
	var change llm.Change
	cmd := in.verb("update PROVIDER", "Change a provider's URL or key", func(ctx context.Context, c *client.Client, args []string) error {
		if err := in.readKey(ctx, change.APIKey); err != nil {
			return err
		}
		return show(in, providerFields)(c.UpdateProvider(ctx, args[0], change))
	})
	cmd.Flags().Func("base-url", providerURLHelp+"; give the key again with it", func(url string) error { change.BaseURL = &url; return nil })
	cmd.Flags().Func("api-key", providerKeyHelp, func(key string) error { change.APIKey = &key; return nil })
	unsetFlag(cmd, "api-key", "remove the key")
	expectedVersionFlag(cmd, &change.ExpectedVersion, "change it only if it is at this `version`")
	cmd.MarkFlagsOneRequired("base-url", "api-key")
	return cmd
}

func (in *invocation) testProvider() *cobra.Command {
	return in.verb("test PROVIDER[/MODEL]", "Ask a model for one word", func(ctx context.Context, c *client.Client, args []string) error {
		name, model, _ := strings.Cut(args[0], "/")
		tested, err := c.WithLongTimeout().TestProvider(ctx, name, llm.Trial{Model: model})
		if err != nil {
			return err
		}
		if !tested.Success {
			return cmp.Or(in.print(tested, ""), in.failed(tested.Error))
		}
		return in.print(tested, fmt.Sprintf("%s answered in %d ms.\n", tested.Model, tested.DurationMS))
	})
}

func (in *invocation) defaultModels() *cobra.Command {
	var none bool
	var change llm.DefaultsChange
	fields := func(d llm.Defaults) []field {
		return []field{{"Default models", cmp.Or(strings.Join(d.Models, ", "), "none")}, {"Version", strconv.FormatInt(d.Version, 10)}}
	}
	cmd := in.verb("default [PROVIDER/MODEL]...", "Show or set the models of agents that have none of their own", func(ctx context.Context, c *client.Client, args []string) error {
		switch {
		case none && len(args) > 0:
			return fault.Invalid("give models or --clear, not both")
		case !none && len(args) == 0:
			return show(in, fields)(c.GetDefaultModels(ctx))
		}
		change.Models = modelsIn(args)
		return show(in, fields)(c.SetDefaultModels(ctx, change))
	})
	cmd.Example = "  dewee providers default openai/gpt-5 claude-cli/sonnet"
	cmd.Flags().BoolVar(&none, "clear", false, "empty the list")
	expectedVersionFlag(cmd, &change.ExpectedVersion, "change the list only if it is at this `version`")
	return cmd
}

// modelsIn also takes a list as it is printed, with commas.
func modelsIn(words []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ",", " "))
}
