package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

const descriptionHelp = "what this agent's memory holds, which MCP clients show to their model"

func (inv *invocation) agents() *cobra.Command {
	var req tenant.NewAgent
	create := inv.apiCommand("create [KEY]", "Create an agent", func(ctx context.Context, c *client.Client, args []string) error {
		req.Key = argOrFlag(args, req.Key)
		return show(inv, agentDetails)(c.CreateAgent(ctx, req))
	})
	create.Flags().StringVar(&req.Key, "key", "", "the key, if not given as the argument")
	create.Flags().StringVar(&req.Name, "name", "", "the name that people see (default the key)")
	create.Flags().StringVar(&req.Description, "description", "", descriptionHelp)
	allowEmpty(create, "description")

	agents := newListing((*client.Client).ListAgents, func(l *tenant.AgentList) (*[]tenant.Agent, *string) {
		return &l.Agents, &l.NextCursor
	})
	list := listCommand(inv, "List agents", 0, agents, agentFields)

	get := inv.apiCommand("get AGENT", "Show an agent", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, agentDetails)(c.GetAgent(ctx, args[0]))
	})
	archive := inv.apiCommand("archive AGENT", "Take an agent out of use, and keep its memory", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, agentDetails)(c.ArchiveAgent(ctx, args[0]))
	})
	restore := inv.apiCommand("restore AGENT", "Put an archived agent back in use", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, agentDetails)(c.RestoreAgent(ctx, args[0]))
	})

	cmd := commandGroup("agent", "Manage agents, each with a memory of its own",
		inv.chatWithAgent(), create, list, get, inv.updateAgent(), inv.configureAgent(), archive, restore)
	cmd.Aliases = []string{"agents"}
	return cmd
}

func (inv *invocation) updateAgent() *cobra.Command {
	var change tenant.AgentChange
	cmd := inv.apiCommand("update AGENT", "Change an agent's name or description", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, agentDetails)(c.UpdateAgent(ctx, args[0], change))
	})
	cmd.Flags().Func("name", "the `text` that people see", func(name string) error { change.Name = &name; return nil })
	cmd.Flags().Func("description", "`text` that says "+descriptionHelp, func(text string) error { change.Description = &text; return nil })
	expectedVersionFlag(cmd, &change.ExpectedVersion, "change it only if it is at this `version`")
	allowEmpty(cmd, "description")
	cmd.MarkFlagsOneRequired("name", "description")
	return cmd
}

func agentFields(a tenant.Agent) []field {
	return []field{{"Key", a.Key}, {"Name", a.Name}, {"ID", a.ID}, {"Created", formatTime(a.CreatedAt)}, {"Archived", formatTime(a.ArchivedAt)}}
}

func agentDetails(a tenant.Agent) []field {
	return append(agentFields(a), field{"Version", strconv.FormatInt(a.Version, 10)}, field{"Description", a.Description})
}

func (inv *invocation) configureAgent() *cobra.Command {
	var (
		change llm.BehaviorChange
		models []string
		file   string
	)
	cmd := inv.apiCommand("configure AGENT", "Show or set an agent's instructions and models", func(ctx context.Context, c *client.Client, args []string) (err error) {
		if models != nil {
			change.Models = new(parseModels(models))
		}
		if file != "" {
			instructions, err := inv.readText(file, 1<<20)
			if err != nil {
				return err
			}
			if strings.TrimSpace(instructions) == "" {
				return fault.Invalid(`%s is empty; to remove the instructions, pass --instructions ""`, file)
			}
			change.Instructions = &instructions
		}
		var behavior llm.Behavior
		if change.Models == nil && change.Instructions == nil {
			behavior, err = c.GetBehavior(ctx, args[0])
		} else {
			behavior, err = c.UpdateBehavior(ctx, args[0], change)
		}
		if err != nil {
			return err
		}
		return inv.print(behavior, fmt.Sprintf("Models: %s\nInstructions: %s\n",
			cmp.Or(strings.Join(behavior.Models, ", "), "the workspace's default"), cmp.Or(strings.TrimSpace(behavior.Instructions), "none")))
	})
	cmd.Example = "  dewee agent configure support --instructions-file support.md --model openai/gpt-5 --model claude-cli"
	cmd.Flags().StringArrayVar(&models, "model", nil, "a `provider/model`; repeat it for fallbacks, or give \"\" for the workspace's default")
	cmd.Flags().Func("instructions", "the `text` that the model is given before every turn", func(text string) error { change.Instructions = &text; return nil })
	cmd.Flags().StringVar(&file, "instructions-file", "", "a `file` that holds them, or - for standard input")
	expectedVersionFlag(cmd, &change.ExpectedVersion, "change it only if it is at this `version`")
	allowEmpty(cmd, "model", "instructions")
	cmd.MarkFlagsMutuallyExclusive("instructions", "instructions-file")
	return cmd
}
