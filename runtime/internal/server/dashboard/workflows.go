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
	d.Post("/workflows", func(r *Request) error {
		created, err := workflows.Create(r.Context(), r.Principal, r.Field("slug"), definitionField(r))
		return r.finish(err, workflowPath(created.Slug), "Saved as a draft. It runs once an admin has published it.")
	}, w.list)
	d.Get("/workflows/{slug}", w.show)
	d.Post("/workflows/{slug}", func(r *Request) error {
		saved, err := workflows.Update(r.Context(), r.Principal, r.Param("slug"), r.version(), definitionField(r))
		err = rewordConflict(err, "nothing was saved, because the draft has changed meanwhile")
		return r.finish(err, workflowPath(saved.Slug), "Saved the draft.")
	}, w.show)
	d.Post("/workflows/{slug}/request", func(r *Request) error {
		requested, err := workflows.RequestPublish(r.Context(), r.Principal, r.Param("slug"), r.version())
		err = rewordConflict(err, "nobody was asked, because the draft has changed since you read it; read it again below")
		return r.finish(err, workflowPath(requested.Slug), "The admins now see that this draft waits for them.")
	}, w.show)
	d.Post("/workflows/{slug}/publish", func(r *Request) error {
		published, err := workflows.Publish(r.Context(), r.Principal, r.Param("slug"), workflow.PublishRequest{Version: r.version(), Agent: r.Field("agent")})
		err = rewordConflict(err, "nothing was published, because the draft has changed since you read it; read it again below")
		return r.finish(err, workflowPath(r.Param("slug")), fmt.Sprintf("Published version %d.", published.Version))
	}, w.show)
	d.Post("/workflows/{slug}/delete", func(r *Request) error {
		err := workflows.Delete(r.Context(), r.Principal, r.Param("slug"), r.precondition())
		err = rewordConflict(err, "nothing was deleted, because the draft has changed since you opened the page; look at it again")
		return r.finish(err, "/workflows", "Deleted "+r.Param("slug")+".")
	}, w.show)
	w.runRoutes(d)
}

func workflowPath(slug string) string { return "/workflows/" + url.PathEscape(slug) }

// definitionField encodes the typed definition as a JSON string, to keep its layout and comments.
func definitionField(r *Request) jsontext.Value {
	quoted, _ := jsontext.AppendQuote(nil, r.Text("definition")) // readForm has checked that it is UTF-8
	return quoted
}

func (w workflowPages) list(r *Request) error {
	ctx, p := r.Context(), r.Principal
	list, err := w.workflows.List(ctx, p, r.Pagination())
	approvals, approvalsErr := w.workflows.Approvals(ctx, p)
	runs, runsErr := w.workflows.Runs(ctx, p, workflow.RunFilter{Page: db.Page{Limit: latestRuns}})
	if err := cmp.Or(err, approvalsErr, runsErr); err != nil {
		return err
	}
	return r.Render("workflows", "Workflows", struct {
		workflow.List

		Approvals, Runs []workflow.Run
	}{list, approvals.Runs, runs.Runs})
}

func (w workflowPages) show(r *Request) error {
	ctx, p := r.Context(), r.Principal
	found, err := w.workflows.Get(ctx, p, r.Param("slug"))
	if err != nil {
		return err
	}
	layout, err := drawWorkflow(found.Content, workflow.Run{})
	runs, runsErr := w.workflows.Runs(ctx, p, workflow.RunFilter{Page: r.Pagination(), Slug: found.Slug})
	agents, agentsErr := r.activeAgents()
	if err := cmp.Or(err, runsErr, agentsErr); err != nil {
		return err
	}
	return r.Render("workflow", cmp.Or(found.Name, found.Slug), struct {
		workflow.Workflow
		workflow.RunList

		Diagram diagram
		Agents  []tenant.Agent
		Input   string
	}{found, runs, layout, agents, exampleInput(found.Published)})
}

// exampleInput prefills the run form: each property of the input schema, with its default or "".
func exampleInput(published *workflow.Version) string {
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
	blank, _ := json.Marshal(input, json.Deterministic(true)) // every value is valid JSON
	return indentJSON(blank)
}
