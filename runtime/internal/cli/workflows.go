package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
)

func (in *invocation) workflows() *cobra.Command {
	workflows := newListing((*client.Client).ListWorkflows, func(l *workflow.List) (*[]workflow.Summary, *string) {
		return &l.Workflows, &l.NextCursor
	})
	list := listVerb(in, "List workflows", 0, workflows, workflowFields)

	var cond db.PreconditionQuery
	remove := in.verb("delete SLUG", "Delete a workflow and its versions, and keep its finished runs", func(ctx context.Context, c *client.Client, args []string) error {
		if err := c.DeleteWorkflow(ctx, args[0], cond); err != nil {
			return err
		}
		return in.print(map[string]string{"slug": args[0]}, record(field{"Deleted", args[0]}))
	})
	expectedVersionQueryFlag(remove, &cond.ExpectedVersion, "delete it only if its draft is at this `version`")

	return noun("workflows", "Write, publish and run workflows",
		list, in.getWorkflow(), in.nodeTypes(), remove,
		in.validateWorkflow(), in.draftWorkflow(), in.updateWorkflow(), in.dryRun(), in.requestPublish(), in.publishWorkflow(),
		in.runWorkflow(), in.listRuns(), in.runStatus(), in.listApprovals(),
		in.decide("approve", "Let a waiting run go on", (*client.Client).ApproveStep),
		in.decide("reject", "Turn down what a run waits for", (*client.Client).RejectStep), in.resolveRun(), in.cancelRun())
}

func (in *invocation) getWorkflow() *cobra.Command {
	var version int
	var sourceOnly bool
	present := func(value any, fields []field, content workflow.Content) error {
		switch {
		case !sourceOnly:
			return in.print(value, forReview(fields, content))
		case in.json || isTerminal(in.Stdout):
			return in.print(value, content.Source)
		}
		_, err := io.WriteString(in.Stdout, content.Source) // a file or a pipe gets the exact text
		return err
	}
	cmd := in.verb("get SLUG", "Show a draft, or a published version, for review", func(ctx context.Context, c *client.Client, args []string) error {
		if version != 0 {
			published, err := c.GetWorkflowVersion(ctx, args[0], version)
			if err != nil {
				return err
			}
			return present(published, publicationFields(published), published.Content)
		}
		found, err := c.GetWorkflow(ctx, args[0])
		if err != nil {
			return err
		}
		return present(found, workflowDetails(found), found.Content)
	})
	cmd.Aliases = []string{"show"}
	cmd.Flags().IntVar(&version, "version", 0, "this published `version`, instead of the draft")
	cmd.Flags().BoolVar(&sourceOnly, "source", false, "print only the definition, as it was written")
	return cmd
}

func (in *invocation) nodeTypes() *cobra.Command {
	return in.verb("node-types", "Explain how to write a definition", func(ctx context.Context, c *client.Client, _ []string) error {
		reference, err := c.GetNodeTypes(ctx)
		if err != nil {
			return err
		}
		var page strings.Builder
		fmt.Fprintln(&page, strings.ReplaceAll(reference.Guide, ". ", ".\n"))
		for _, nodeType := range reference.NodeTypes {
			var lines [][]string
			for _, f := range nodeType.Fields {
				if f.Required {
					f.Name += " (required)"
				}
				lines = append(lines, []string{"  " + f.Name, f.Description})
			}
			fmt.Fprintf(&page, "\n%s: %s\n%s", nodeType.Type, nodeType.Description, aligned(lines))
			if len(nodeType.Branches) > 0 {
				fmt.Fprintf(&page, "  Its edges say when: %s.\n", strings.Join(nodeType.Branches, " or "))
			}
		}
		fmt.Fprintf(&page, "\n%s\nExample:\n%s\n", table(reference.Tools, callableFields), indentedJSON(reference.Example))
		return in.print(reference, page.String())
	})
}

func callableFields(t workflow.CallableTool) []field {
	fields := []field{{"Tool", t.Name}, {"Arguments", propertiesOf(t.Arguments).names()}, {"Result", propertiesOf(t.Result).names()}, {"Side effects", ""}}
	if t.SideEffects {
		fields[3].value = "yes"
	}
	return fields
}

func workflowFields(w workflow.Summary) []field {
	published := ""
	if w.PublishedVersion != 0 {
		published = strconv.Itoa(w.PublishedVersion)
	}
	return []field{
		{"Slug", w.Slug}, {"Name", w.Name}, {"Draft", strconv.Itoa(w.Version)}, {"Published", published},
		{"Review asked by", w.RequestedBy}, {"Updated", moment(w.UpdatedAt)}, {"Updated by", w.UpdatedBy},
	}
}

func workflowDetails(w workflow.Workflow) []field {
	fields := workflowFields(w.Summary)
	if w.Published != nil {
		fields = append(fields, field{"Agent", w.Published.Agent})
	}
	if w.Published != nil && w.Published.Version != w.Version {
		// The effects that follow are the draft's, and `run` does not run that.
		for _, effect := range w.Published.Effects {
			fields = append(fields, field{"Published effect", effect})
		}
	}
	return fields
}

func publicationFields(v workflow.Version) []field {
	return []field{{"Version", strconv.Itoa(v.Version)}, {"Agent", v.Agent}, {"Published", moment(v.PublishedAt)}, {"Published by", v.PublishedBy}}
}

// forReview puts what a run would reach above the definition that does it.
func forReview(fields []field, content workflow.Content) string {
	return record(append(fields, effectFields(content.Effects)...)...) + "\n" + strings.TrimRight(content.Source, "\n") + "\n"
}

func effectFields(effects []string) (fields []field) {
	for _, effect := range effects {
		fields = append(fields, field{"Effect", effect})
	}
	return fields
}

func indentedJSON(value jsontext.Value) string {
	indented := value.Clone()
	_ = indented.Indent(jsontext.WithIndent("  ")) // it leaves what it cannot indent as it is
	return string(indented)
}
