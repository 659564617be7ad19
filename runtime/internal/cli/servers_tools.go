package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

func (inv *invocation) serverTools() *cobra.Command {
	return inv.apiCommand("tools SERVER", "List a server's tools; --json adds their schemas", func(ctx context.Context, c *client.Client, args []string) error {
		listed, err := c.WithLongTimeout().ListServerTools(ctx, args[0])
		if err != nil {
			return err
		}
		err = inv.print(listed, table(listed.Tools, func(t mcpclient.Tool) []field {
			summary, _, _ := strings.Cut(strings.TrimSpace(t.Description), "\n")
			if t.Held {
				summary = "[held] " + summary
			}
			return []field{{"Tool", t.Name}, {"Registry name", t.RegistryName}, {"Description", fmt.Sprintf("%.80s", summary)}}
		}))
		if slices.ContainsFunc(listed.Tools, func(t mcpclient.Tool) bool { return t.Held }) {
			inv.logf("Held tools have changed. See how with `dewee mcp approve %s`.", args[0])
		}
		if listed.Error != "" {
			return inv.reportFailure(listed.Error)
		}
		return err
	})
}

func (inv *invocation) callServerTool() *cobra.Command {
	cmd := inv.apiCommand("call SERVER TOOL [JSON]", "Call a tool, with arguments as a JSON object, or - for standard input", func(ctx context.Context, c *client.Client, args []string) error {
		arguments, err := inv.toolArguments(cmp.Or(strings.Join(args[2:], ""), "{}"))
		if err != nil {
			return err
		}
		result, err := c.WithLongTimeout().CallServerTool(ctx, args[0], args[1], api.ToolCallRequest{Arguments: arguments})
		switch {
		case err != nil:
			return err
		case result.IsError:
			return cmp.Or(inv.print(result, ""), inv.reportFailure(args[1]+" failed: "+strings.TrimSpace(resultText(result))))
		}
		return inv.print(result, resultText(result))
	})
	cmd.Example = `  dewee mcp call files read_text_file '{"path": "/srv/shared/notes.md"}'`
	return cmd
}

func (inv *invocation) toolArguments(raw string) (arguments jsontext.Value, err error) {
	if raw == "-" {
		file, err := io.ReadAll(inv.Stdin)
		if err == nil {
			raw, err = text.Decode("standard input", file)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := text.UnmarshalJSON([]byte(raw), &arguments); err != nil {
		return nil, fault.Invalid("the arguments must be one JSON object: %v", err)
	}
	return arguments, nil
}

func resultText(result mcpclient.Result) string {
	var blocks []struct {
		Type string `json:"type"`
		Text string `json:"text"`
	}
	if json.Unmarshal(result.Content, &blocks) != nil {
		return string(result.Content) + "\n"
	}
	if len(blocks) == 0 && result.Structured != nil {
		return string(result.Structured) + "\n"
	}
	var lines strings.Builder
	for _, block := range blocks {
		if block.Type != "text" {
			block.Text = "[" + block.Type + ": see --json]"
		}
		lines.WriteString(strings.TrimSuffix(strings.ReplaceAll(block.Text, "\r\n", "\n"), "\n") + "\n")
	}
	return lines.String()
}

func (inv *invocation) approveTools() *cobra.Command {
	var yes bool
	cmd := inv.apiCommand("approve SERVER [TOOL]...", "Show how a server's held tools have changed, and accept that", func(ctx context.Context, c *client.Client, args []string) error {
		listed, err := c.WithLongTimeout().ListServerTools(ctx, args[0])
		if err != nil {
			return err
		}
		held, err := selectHeld(listed.Tools, args[1:])
		if err != nil {
			return err
		}
		if len(held) == 0 {
			inv.logf("No tool of %s is held.", args[0])
			return inv.print(mcpclient.ApproveResult{}, "")
		}
		var approval mcpclient.Approval
		for _, t := range held {
			inv.showDifference(t)
			approval.Tools = append(approval.Tools, mcpclient.ReviewedChange{Name: t.Name, Digest: t.Digest})
		}
		if !yes {
			if yes, err = inv.confirm(ctx, "Approve?"); !yes {
				return cmp.Or(err, fault.Invalid("nothing was approved; --yes approves without asking"))
			}
		}
		fields := func(a mcpclient.ApproveResult) []field { return []field{{"Approved", strings.Join(a.Approved, ", ")}} }
		return show(inv, fields)(c.ApproveServerTools(ctx, args[0], approval))
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

// selectHeld returns the named held tools, or all held tools if no name is given.
func selectHeld(tools []mcpclient.Tool, names []string) (held []mcpclient.Tool, err error) {
	tools = slices.DeleteFunc(tools, func(t mcpclient.Tool) bool { return !t.Held })
	if len(names) == 0 {
		return tools, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(tools, func(t mcpclient.Tool) bool { return t.Name == name || t.RegistryName == name })
		if i < 0 {
			return nil, fault.NotFound("no tool named %q is held", name)
		}
		held = append(held, tools[i])
	}
	return held, nil
}

func (inv *invocation) showDifference(t mcpclient.Tool) {
	for _, change := range t.Difference {
		inv.logf("%s %s", t.Name, change.Path)
		if change.Approved != nil {
			inv.logf("  - %s", text.EscapeInvisible(string(change.Approved)))
		}
		if change.Offered != nil {
			inv.logf("  + %s", text.EscapeInvisible(string(change.Offered)))
		}
	}
}
