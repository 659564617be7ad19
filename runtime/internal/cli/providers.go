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

func (inv *invocation) providers() *cobra.Command {
	list := listCommand(inv, "List the providers", 0, providerListing, providerFields)
	get := inv.apiCommand("get PROVIDER", "Show a provider", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, providerFields)(c.GetProvider(ctx, args[0]))
	})
	var cond db.PreconditionQuery
	remove := inv.apiCommand("remove PROVIDER", "Remove a provider, with its key", func(ctx context.Context, c *client.Client, args []string) error {
		return inv.reportDone(c.DeleteProvider(ctx, args[0], cond), "Removed "+args[0]+".")
	})
	expectedVersionQueryFlag(remove, &cond.ExpectedVersion, "remove it only if it is at this `version`")
	remove.Aliases = []string{"rm", "delete"}

	cmd := commandGroup("providers", "Manage the models that answer turns",
		inv.addProvider(), list, get, inv.updateProvider(), remove, inv.testProvider(), inv.defaultModels())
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

// readKey replaces a key of "-" with the key read from standard input.
func (inv *invocation) readKey(ctx context.Context, key *string) (err error) {
	if key != nil && *key == "-" {
		*key, err = inv.readSecret(ctx, "API key")
	}
	return err
}

func (inv *invocation) addProvider() *cobra.Command {
	var req llm.Definition
	cmd := inv.apiCommand("add NAME", "Add a provider", func(ctx context.Context, c *client.Client, args []string) error {
		req.Name = args[0]
		if err := inv.readKey(ctx, &req.APIKey); err != nil {
			return err
		}
		added, err := c.CreateProvider(ctx, req)
		if err != nil {
			return err
		}
		model := added.Name
		if added.Type == llm.TypeOpenAI {
			model += "/MODEL"
		}
		defer inv.logf("Try it with `dewee providers test %s`, and use it with `dewee providers default %[1]s`.", model)
		return inv.print(added, record(providerFields(added)...))
	})
	cmd.Aliases = []string{"create"}
	cmd.Example = `  dewee providers add openai --base-url https://api.openai.com/v1 --api-key -
  dewee providers add claude-cli --api-key -`
	choiceFlag(cmd, &req.Type, "type", "openai, unless the name is claude-cli", llm.TypeOpenAI, llm.TypeClaudeCLI)
	cmd.Flags().StringVar(&req.BaseURL, "base-url", "", providerURLHelp)
	cmd.Flags().StringVar(&req.APIKey, "api-key", "", providerKeyHelp)
	return cmd
}

func (inv *invocation) updateProvider() *cobra.Command {
	var change llm.Change
	cmd := inv.apiCommand("update PROVIDER", "Change a provider's URL or key", func(ctx context.Context, c *client.Client, args []string) error {
		if err := inv.readKey(ctx, change.APIKey); err != nil {
			return err
		}
		return show(inv, providerFields)(c.UpdateProvider(ctx, args[0], change))
	})
	cmd.Flags().Func("base-url", providerURLHelp+"; give the key again with it", func(url string) error { change.BaseURL = &url; return nil })
	cmd.Flags().Func("api-key", providerKeyHelp, func(key string) error { change.APIKey = &key; return nil })
	unsetFlag(cmd, "api-key", "remove the key")
	expectedVersionFlag(cmd, &change.ExpectedVersion, "change it only if it is at this `version`")
	cmd.MarkFlagsOneRequired("base-url", "api-key")
	return cmd
}

func (inv *invocation) testProvider() *cobra.Command {
	return inv.apiCommand("test PROVIDER[/MODEL]", "Ask a model for one word", func(ctx context.Context, c *client.Client, args []string) error {
		name, model, _ := strings.Cut(args[0], "/")
		tested, err := c.WithLongTimeout().TestProvider(ctx, name, llm.TestRequest{Model: model})
		if err != nil {
			return err
		}
		if !tested.Success {
			return cmp.Or(inv.print(tested, ""), inv.reportFailure(tested.Error))
		}
		return inv.print(tested, fmt.Sprintf("%s answered in %d ms.\n", tested.Model, tested.DurationMS))
	})
}

func (inv *invocation) defaultModels() *cobra.Command {
	var none bool
	var change llm.DefaultsChange
	fields := func(d llm.Defaults) []field {
		return []field{{"Default models", cmp.Or(strings.Join(d.Models, ", "), "none")}, {"Version", strconv.FormatInt(d.Version, 10)}}
	}
	cmd := inv.apiCommand("default [PROVIDER/MODEL]...", "Show or set the models of agents that have none of their own", func(ctx context.Context, c *client.Client, args []string) error {
		switch {
		case none && len(args) > 0:
			return fault.Invalid("give models or --clear, not both")
		case !none && len(args) == 0:
			return show(inv, fields)(c.GetDefaultModels(ctx))
		}
		change.Models = parseModels(args)
		return show(inv, fields)(c.SetDefaultModels(ctx, change))
	})
	cmd.Example = "  dewee providers default openai/gpt-5 claude-cli/sonnet"
	cmd.Flags().BoolVar(&none, "clear", false, "empty the list")
	expectedVersionFlag(cmd, &change.ExpectedVersion, "change the list only if it is at this `version`")
	return cmd
}

// parseModels splits at spaces and commas, so that a printed list can be pasted back in.
func parseModels(words []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(words, " "), ",", " "))
}
