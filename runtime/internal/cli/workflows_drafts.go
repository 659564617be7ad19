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

// A definitionFile is sent as text, so that each problem comes back with its line.
type definitionFile struct {
	name string
	body api.WorkflowDefinition
}

// readDefinition reads the named file, or standard input.
func (in *invocation) readDefinition(name string) (file definitionFile, err error) {
	source, err := in.readText(name, graph.MaxBytes)
	if err != nil {
		return file, err
	}
	file.name = cmp.Or(name, "-")
	file.body.Definition, err = json.Marshal(source)
	return file, err
}

// describe writes a problem as a compiler would, so that editors can jump to it.
func (f definitionFile) describe(problem graph.Problem) string {
	at := f.name
	if problem.Line != 0 {
		at, problem.Line = at+":"+strconv.Itoa(problem.Line), 0
	}
	return harmless(at+": "+problem.String(), "")
}

func (f definitionFile) invalid() error { return fault.Invalid("%s is not a valid workflow", f.name) }

func (in *invocation) validateWorkflow() *cobra.Command {
	return in.verb("validate [FILE]", "Check a JSON or YAML definition, and store nothing", func(ctx context.Context, c *client.Client, args []string) error {
		file, err := in.readDefinition(strings.Join(args, ""))
		if err != nil {
			return err
		}
		verdict, err := c.ValidateWorkflow(ctx, file.body)
		if err != nil {
			return err
		}
		if verdict.Valid {
			return in.print(verdict, "The definition is valid.\n"+record(effectFields(verdict.Effects)...))
		}
		var lines strings.Builder
		for _, problem := range verdict.Problems {
			fmt.Fprintln(&lines, file.describe(problem))
		}
		return cmp.Or(in.print(verdict, lines.String()), file.invalid())
	})
}

// explainDraftError returns err, unless it says that the definition is invalid.
// It then lists the file's problems, each with its line.
func (in *invocation) explainDraftError(ctx context.Context, c *client.Client, file definitionFile, err error) error {
	if !client.HasCode(err, graph.CodeInvalid) {
		return err
	}
	verdict, err := c.ValidateWorkflow(ctx, file.body)
	for _, problem := range verdict.Problems {
		in.say("%s", file.describe(problem))
	}
	return cmp.Or(err, file.invalid())
}

func (in *invocation) createWorkflow(ctx context.Context, c *client.Client, slug, fileName string) (workflow.Summary, error) {
	file, err := in.readDefinition(fileName)
	if err != nil {
		return workflow.Summary{}, err
	}
	stored, err := c.CreateWorkflow(ctx, api.NewWorkflow{Slug: slug, WorkflowDefinition: file.body})
	return stored, in.explainDraftError(ctx, c, file, err)
}

func (in *invocation) printDraft(stored workflow.Summary, err error) error {
	if err == nil {
		err = in.print(stored, record(workflowFields(stored)...))
	}
	if err == nil && !in.json {
		in.say("To make this draft the one that runs, an admin reviews it and then: dewee workflows publish %s --version %d", stored.Slug, stored.Version)
	}
	return err
}

func (in *invocation) draftWorkflow() *cobra.Command {
	cmd := in.verb("draft SLUG [FILE]", "Store a file, or standard input, as a new workflow's draft", func(ctx context.Context, c *client.Client, args []string) error {
		return in.printDraft(in.createWorkflow(ctx, c, args[0], strings.Join(args[1:], "")))
	})
	cmd.Aliases = []string{"create"}
	return cmd
}

func (in *invocation) updateWorkflow() *cobra.Command {
	var expected int
	cmd := in.verb("update SLUG [FILE]", "Replace a draft, unless someone else has changed it", func(ctx context.Context, c *client.Client, args []string) error {
		if expected == 0 {
			found, err := c.GetWorkflow(ctx, args[0])
			return cmp.Or(err, fault.Invalid("the draft is at version %d, which %s saved at %s; to replace that, add --expected-version %[1]d",
				found.Version, found.UpdatedBy, moment(found.UpdatedAt)))
		}
		file, err := in.readDefinition(strings.Join(args[1:], ""))
		if err != nil {
			return err
		}
		stored, err := c.UpdateDraft(ctx, args[0], api.DraftChange{ExpectedVersion: expected, WorkflowDefinition: file.body})
		return in.printDraft(stored, in.explainDraftError(ctx, c, file, err))
	})
	cmd.Aliases = []string{"update-draft"}
	cmd.Flags().IntVar(&expected, "expected-version", 0, "the `version` of the draft that the file replaces")
	return cmd
}

func (in *invocation) requestPublish() *cobra.Command {
	var request api.PublishRequest
	cmd := in.verb("request-publish SLUG", "Ask the admins to review a draft", func(ctx context.Context, c *client.Client, args []string) error {
		return in.printDraft(c.RequestPublish(ctx, args[0], request))
	})
	cmd.Flags().IntVar(&request.Version, "version", 0, "the draft's `version` (default the present one)")
	return cmd
}

func (in *invocation) publishWorkflow() *cobra.Command {
	var review workflow.Review
	cmd := in.verb("publish SLUG", "Make a reviewed draft the version that runs", func(ctx context.Context, c *client.Client, args []string) (err error) {
		if review.Version == 0 {
			if review, err = in.review(ctx, c, args[0], review.Agent); err != nil {
				return err
			}
		}
		return show(in, publicationFields)(c.PublishWorkflow(ctx, args[0], review))
	})
	cmd.Flags().IntVar(&review.Version, "version", 0, "the `version` that you reviewed (at a terminal, leave it out to review the draft now)")
	cmd.Flags().StringVar(&review.Agent, "agent", "", "the `agent` that runs act through (default that of the last publication, or default)")
	return cmd
}

// review shows the draft, and returns its version and agent if the person accepts them.
func (in *invocation) review(ctx context.Context, c *client.Client, slug, agent string) (workflow.Review, error) {
	found, err := c.GetWorkflow(ctx, slug)
	if err != nil {
		return workflow.Review{}, err
	}
	if !isTerminal(in.Stdin) || !isTerminal(in.Stderr) {
		return workflow.Review{}, fault.Invalid("read the draft with `dewee workflows get %s`, then name the version that you read: --version %d", slug, found.Version)
	}
	if found.Published != nil {
		agent = cmp.Or(agent, found.Published.Agent)
	}
	review := workflow.Review{Version: found.Version, Agent: cmp.Or(agent, access.Default)}
	fields := append(workflowFields(found.Summary), field{"Agent", review.Agent})
	fmt.Fprintln(in.Stderr, harmless(forReview(fields, found.Content), "\n\t"))
	if yes, err := in.confirm(ctx, fmt.Sprintf("Publish version %d?", found.Version)); !yes {
		return workflow.Review{}, cmp.Or(err, errors.New("nothing was published"))
	}
	return review, nil
}

// loadWorkflows publishes the examples in dir, each under its file's name, in a
// workspace that has never had a workflow. So it replaces none of the user's, and
// brings back none that they deleted.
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
		stored, err := q.in.createWorkflow(ctx, q.client, slug, filepath.Join(dir, file.Name()))
		if err == nil {
			_, err = q.client.PublishWorkflow(ctx, slug, workflow.Review{Version: stored.Version})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
