package dashboard

import (
	"cmp"
	"fmt"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
)

// latestRuns is how many runs the list of workflows shows.
const latestRuns = 10

type workflowPages struct{ workflows *workflow.Service }

// Workflows adds the pages on which workflows are drafted, reviewed, published and run.
func (d *Dashboard) Workflows(workflows *workflow.Service) {
	w := workflowPages{workflows}
	d.Get("/workflows", w.list)
	d.Post("/workflows", func(v *Visit) error {
		created, err := workflows.Create(v.Context(), v.Principal, v.Field("slug"), definition(v))
		return v.finish(err, workflowPath(created.Slug), "Saved as a draft. It runs once an admin has published it.")
	}, w.list)
	d.Get("/workflows/{slug}", w.show)
	d.Post("/workflows/{slug}", func(v *Visit) error {
		saved, err := workflows.Update(v.Context(), v.Principal, v.Param("slug"), v.version(), definition(v))
		err = overtaken(err, "nothing was saved, because the draft has changed meanwhile")
		return v.finish(err, workflowPath(saved.Slug), "Saved the draft.")
	}, w.show)
	d.Post("/workflows/{slug}/request", func(v *Visit) error {
		requested, err := workflows.RequestPublish(v.Context(), v.Principal, v.Param("slug"), v.version())
		err = overtaken(err, "nobody was asked, because the draft has changed since you read it; read it again below")
		return v.finish(err, workflowPath(requested.Slug), "The admins now see that this draft waits for them.")
	}, w.show)
	d.Post("/workflows/{slug}/publish", func(v *Visit) error {
		published, err := workflows.Publish(v.Context(), v.Principal, v.Param("slug"), workflow.Review{Version: v.version(), Agent: v.Field("agent")})
		err = overtaken(err, "nothing was published, because the draft has changed since you read it; read it again below")
		return v.finish(err, workflowPath(v.Param("slug")), fmt.Sprintf("Published version %d.", published.Version))
	}, w.show)
	d.Post("/workflows/{slug}/delete", func(v *Visit) error {
		err := workflows.Delete(v.Context(), v.Principal, v.Param("slug"), v.precondition())
		err = overtaken(err, "nothing was deleted, because the draft has changed since you opened the page; look at it again")
		return v.finish(err, "/workflows", "Deleted "+v.Param("slug")+".")
	}, w.show)
	w.addRuns(d)
}

func workflowPath(slug string) string { return "/workflows/" + url.PathEscape(slug) }

// definition is the form's text as a JSON string, which keeps its layout and its comments.
func definition(v *Visit) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, v.Text("definition")) // the form is known to be UTF-8
	return quoted
}

func (w workflowPages) list(v *Visit) error {
	ctx, p := v.Context(), v.Principal
	list, err := w.workflows.List(ctx, p, v.Page())
	approvals, approvalsErr := w.workflows.Approvals(ctx, p)
	runs, runsErr := w.workflows.Runs(ctx, p, workflow.RunFilter{Page: db.Page{Limit: latestRuns}})
	if err := cmp.Or(err, approvalsErr, runsErr); err != nil {
		return err
	}
	return v.Render("workflows", "Workflows", struct {
		workflow.List

		Approvals, Runs []workflow.Run
	}{list, approvals.Runs, runs.Runs})
}

func (w workflowPages) show(v *Visit) error {
	ctx, p := v.Context(), v.Principal
	found, err := w.workflows.Get(ctx, p, v.Param("slug"))
	if err != nil {
		return err
	}
	drawn, err := drawWorkflow(found.Content, workflow.Run{})
	runs, runsErr := w.workflows.Runs(ctx, p, workflow.RunFilter{Page: v.Page(), Slug: found.Slug})
	agents, agentsErr := v.agents()
	if err := cmp.Or(err, runsErr, agentsErr); err != nil {
		return err
	}
	return v.Render("workflow", cmp.Or(found.Name, found.Slug), struct {
		workflow.Workflow
		workflow.RunList

		Picture picture
		Agents  []tenant.Agent
		Input   string
	}{found, runs, drawn, agents, blankInput(found.Published)})
}

// blankInput is an input to fill in: each property of the schema, with its default or as an empty string.
func blankInput(published *workflow.Version) string {
	var definition struct {
		Input struct {
			Properties map[string]struct {
				Default jsontext.Value `json:"default"`
			} `json:"properties"`
		} `json:"input"`
	}
	if published == nil || json.Unmarshal(published.Definition, &definition) != nil {
		return "{}"
	}
	input := map[string]jsontext.Value{}
	for name, property := range definition.Input.Properties {
		if input[name] = property.Default; property.Default == nil {
			input[name] = jsontext.Value(`""`)
		}
	}
	blank, _ := json.Marshal(input, json.Deterministic(true)) // it holds only what was JSON
	return indent(blank)
}
