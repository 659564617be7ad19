package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
)

// A definitionFile is a workflow definition as the user wrote it. It is sent as text, so that the
// server can give the line of each problem.
type definitionFile struct {
	name string
	body api.WorkflowDefinition
}

// readDefinition reads the named file, or standard input.
func (inv *invocation) readDefinition(name string) (file definitionFile, err error) {
	source, err := inv.readText(name, graph.MaxBytes)
	if err != nil {
		return file, err
	}
	file.name = cmp.Or(name, "-")
	file.body.Definition, err = json.Marshal(source)
	return file, err
}

// formatProblem formats a problem as file:line: message, so that editors can jump to it.
func (f definitionFile) formatProblem(problem graph.Problem) string {
	at := f.name
	if problem.Line != 0 {
		at, problem.Line = at+":"+strconv.Itoa(problem.Line), 0
	}
	return escapeControls(at+": "+problem.String(), "")
}

func (f definitionFile) invalid() error { return fault.Invalid("%s is not a valid workflow", f.name) }

func (inv *invocation) validateWorkflow() *cobra.Command {
	return inv.apiCommand("validate [FILE]", "Check a JSON or YAML definition, and store nothing", func(ctx context.Context, c *client.Client, args []string) error {
		file, err := inv.readDefinition(strings.Join(args, ""))
		if err != nil {
			return err
		}
		verdict, err := c.ValidateWorkflow(ctx, file.body)
		if err != nil {
			return err
		}
		if verdict.Valid {
			return inv.print(verdict, "The definition is valid.\n"+record(effectFields(verdict.Effects)...))
		}
		var lines strings.Builder
		for _, problem := range verdict.Problems {
			fmt.Fprintln(&lines, file.formatProblem(problem))
		}
		return cmp.Or(inv.print(verdict, lines.String()), file.invalid())
	})
}

// explainDraftError returns err, unless it says that the definition is invalid.
// It then lists the file's problems, each with its line.
func (inv *invocation) explainDraftError(ctx context.Context, c *client.Client, file definitionFile, err error) error {
	if !client.HasCode(err, graph.CodeInvalid) {
		return err
	}
	verdict, err := c.ValidateWorkflow(ctx, file.body)
	for _, problem := range verdict.Problems {
		inv.logf("%s", file.formatProblem(problem))
	}
	return cmp.Or(err, file.invalid())
}

func (inv *invocation) createWorkflow(ctx context.Context, c *client.Client, slug, fileName string) (workflow.Summary, error) {
	file, err := inv.readDefinition(fileName)
	if err != nil {
		return workflow.Summary{}, err
	}
	stored, err := c.CreateWorkflow(ctx, api.NewWorkflow{Slug: slug, WorkflowDefinition: file.body})
	return stored, inv.explainDraftError(ctx, c, file, err)
}

func (inv *invocation) printDraft(stored workflow.Summary, err error) error {
	if err == nil {
		err = inv.print(stored, record(workflowFields(stored)...))
	}
	if err == nil && !inv.json {
		inv.logf("To make this draft the one that runs, an admin reviews it and then: dewee workflows publish %s --version %d", stored.Slug, stored.Version)
	}
	return err
}

func (inv *invocation) draftWorkflow() *cobra.Command {
	cmd := inv.apiCommand("draft SLUG [FILE]", "Store a file, or standard input, as a new workflow's draft", func(ctx context.Context, c *client.Client, args []string) error {
		return inv.printDraft(inv.createWorkflow(ctx, c, args[0], strings.Join(args[1:], "")))
	})
	cmd.Aliases = []string{"create"}
	return cmd
}

func (inv *invocation) updateWorkflow() *cobra.Command {
	var expected int
	cmd := inv.apiCommand("update SLUG [FILE]", "Replace a draft, unless someone else has changed it", func(ctx context.Context, c *client.Client, args []string) error {
		if expected == 0 {
			found, err := c.GetWorkflow(ctx, args[0])
			return cmp.Or(err, fault.Invalid("the draft is at version %d, which %s saved at %s; to replace that, add --expected-version %[1]d",
				found.Version, found.UpdatedBy, formatTime(found.UpdatedAt)))
		}
		file, err := inv.readDefinition(strings.Join(args[1:], ""))
		if err != nil {
			return err
		}
		stored, err := c.UpdateDraft(ctx, args[0], api.DraftChange{ExpectedVersion: expected, WorkflowDefinition: file.body})
		return inv.printDraft(stored, inv.explainDraftError(ctx, c, file, err))
	})
	cmd.Aliases = []string{"update-draft"}
	cmd.Flags().IntVar(&expected, "expected-version", 0, "the `version` of the draft that the file replaces")
	return cmd
}

func (inv *invocation) requestPublish() *cobra.Command {
	var request api.ReviewRequest
	cmd := inv.apiCommand("request-publish SLUG", "Ask the admins to review a draft", func(ctx context.Context, c *client.Client, args []string) error {
		return inv.printDraft(c.RequestPublish(ctx, args[0], request))
	})
	cmd.Flags().IntVar(&request.Version, "version", 0, "the draft's `version` (default the present one)")
	return cmd
}

func (inv *invocation) publishWorkflow() *cobra.Command {
	var review workflow.PublishRequest
	cmd := inv.apiCommand("publish SLUG", "Make a reviewed draft the version that runs", func(ctx context.Context, c *client.Client, args []string) (err error) {
		if review.Version == 0 {
			if review, err = inv.confirmPublish(ctx, c, args[0], review.Agent); err != nil {
				return err
			}
		}
		return show(inv, publicationFields)(c.PublishWorkflow(ctx, args[0], review))
	})
	cmd.Flags().IntVar(&review.Version, "version", 0, "the `version` that you reviewed (at a terminal, leave it out to review the draft now)")
	cmd.Flags().StringVar(&review.Agent, "agent", "", "the `agent` that runs act through (default that of the last publication, or default)")
	return cmd
}

// confirmPublish shows the draft, and returns its version and agent if the user accepts them.
func (inv *invocation) confirmPublish(ctx context.Context, c *client.Client, slug, agent string) (workflow.PublishRequest, error) {
	found, err := c.GetWorkflow(ctx, slug)
	if err != nil {
		return workflow.PublishRequest{}, err
	}
	if !isTerminal(inv.Stdin) || !isTerminal(inv.Stderr) {
		return workflow.PublishRequest{}, fault.Invalid("read the draft with `dewee workflows get %s`, then name the version that you read: --version %d", slug, found.Version)
	}
	if found.Published != nil {
		agent = cmp.Or(agent, found.Published.Agent)
	}
	review := workflow.PublishRequest{Version: found.Version, Agent: cmp.Or(agent, access.Default)}
	fields := append(workflowFields(found.Summary), field{"Agent", review.Agent})
	fmt.Fprintln(inv.Stderr, escapeControls(formatForReview(fields, found.Content), "\n\t"))
	if yes, err := inv.confirm(ctx, fmt.Sprintf("Publish version %d?", found.Version)); !yes {
		return workflow.PublishRequest{}, cmp.Or(err, errors.New("nothing was published"))
	}
	return review, nil
}

// loadWorkflows publishes each example in dir under its file's name, but only in a workspace that
// has never had a workflow. So it never replaces a user's workflow, or brings back an example that
// the user deleted.
func (q *quickstart) loadWorkflows(ctx context.Context, dir string) error {
	list, err := q.client.ListWorkflows(ctx, db.Page{Limit: 1})
	if err != nil || list.EverUsed {
		return err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		slug, isExample := strings.CutSuffix(file.Name(), ".yaml")
		if !isExample {
			continue
		}
		stored, err := q.inv.createWorkflow(ctx, q.client, slug, filepath.Join(dir, file.Name()))
		if err == nil {
			_, err = q.client.PublishWorkflow(ctx, slug, workflow.PublishRequest{Version: stored.Version})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
