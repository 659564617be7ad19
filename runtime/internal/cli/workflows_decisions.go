package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

func (inv *invocation) listApprovals() *cobra.Command {
	return inv.apiCommand("approvals", "Show the questions that you may decide", func(ctx context.Context, c *client.Client, _ []string) error {
		list, err := c.ListApprovals(ctx)
		if err != nil {
			return err
		}
		var questions []string
		for _, run := range list.Runs {
			details := append(runFields(run), field{"Expires", formatTime(run.Approval.ExpiresAt)}, field{"Answer", "dewee workflows approve|reject " + run.ID + " " + run.Node})
			questions = append(questions, record(details...)+section("Question", run.Approval.Message))
		}
		if len(questions) == 0 && !inv.json {
			inv.logf("Nothing waits for you.")
		}
		return inv.print(list, strings.Join(questions, "\n"))
	})
}

// A decideFunc is the client's ApproveStep or RejectStep.
type decideFunc = func(*client.Client, context.Context, string, workflow.Decision) (workflow.Run, error)

func (inv *invocation) decide(action, summary string, send decideFunc) *cobra.Command {
	var decision workflow.Decision
	cmd := inv.apiCommand(action+" RUN [NODE]", summary, func(ctx context.Context, c *client.Client, args []string) error {
		if decision.Node = strings.Join(args[1:], ""); decision.Node == "" {
			run, err := c.GetRun(ctx, args[0], api.WaitQuery{})
			if err != nil {
				return err
			}
			// Do not guess the node. Someone else may have answered the question that this user
			// read, and the run may have moved on to another.
			if run.Status == workflow.WaitingApproval && slices.ContainsFunc(run.Steps, func(s workflow.Step) bool { return s.Type == graph.Approval }) {
				return fault.Invalid("this run has asked more than one question, and now waits at %s; name the node that you are answering", run.Node)
			}
			decision.Node = run.Node
		}
		return show(inv, runFields)(send(c, ctx, args[0], decision))
	})
	cmd.Flags().StringVar(&decision.Comment, "comment", "", "`text` for whoever started the run")
	allowEmpty(cmd, "comment")
	return cmd
}

func (inv *invocation) resolveRun() *cobra.Command {
	const summary = "Settle a step of unknown outcome: go on without it, send it again, or end the run"
	var result string
	cmd := inv.apiCommand("resolve RUN skip|retry|fail [NODE]", summary, func(ctx context.Context, c *client.Client, args []string) error {
		resolution := workflow.Resolution{Action: args[1]}
		if result != "" {
			if resolution.Result = jsontext.Value(result); !resolution.Result.IsValid() {
				return fault.Invalid("--result is not JSON")
			}
		}
		run, err := c.GetRun(ctx, args[0], api.WaitQuery{})
		if err != nil {
			return err
		}
		if resolution.Node = strings.Join(args[2:], ""); resolution.Node == "" {
			// Do not guess the node. Someone else may have resolved the step that this user looked
			// into, and the run may have stopped at a later one.
			if run.Status == workflow.UnknownOutcome && slices.ContainsFunc(run.Steps, mayHaveBeenResolved) {
				return fault.Invalid("this run has got past an earlier failure, and now waits at %s; name the node that you are settling", run.Node)
			}
			resolution.Node = run.Node
		}
		return show(inv, runFields)(c.ResolveStep(ctx, run.ID, resolution))
	})
	cmd.Flags().StringVar(&result, "result", "", "with skip, the `JSON` that later nodes see as the step's result (default {})")
	return cmd
}

func mayHaveBeenResolved(step workflow.Step) bool {
	return step.Status == workflow.Skipped || step.Attempts > 1
}

func (inv *invocation) cancelRun() *cobra.Command {
	return inv.apiCommand("cancel RUN", "End a run", func(ctx context.Context, c *client.Client, args []string) error {
		return show(inv, runFields)(c.CancelRun(ctx, args[0]))
	})
}
