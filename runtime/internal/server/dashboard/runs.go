package dashboard

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
)

// runWait is how long a form waits for its run to finish or pause, so that a quick run shows as done.
const runWait = 2 * time.Second

func (w workflowPages) runRoutes(d *Dashboard) {
	const path = "/workflows/{slug}/runs/{id}"
	d.Post("/workflows/{slug}/runs", func(r *Request) error {
		id, err := w.workflows.Start(r.Context(), r.Principal, r.Param("slug"), workflow.StartRequest{
			Input: jsontext.Value(cmp.Or(r.Field("input"), "{}")), ExpectedVersion: new(r.version()),
		})
		if err != nil {
			return rewordConflict(err, "nothing was run, because another version has been published since you opened the page; look at what it does, below")
		}
		return w.redirectToRun(r, id, "")
	}, w.show)
	d.Get(path, w.showRun)

	change := func(action, notice string, apply func(r *Request, id string) (workflow.Run, error)) {
		d.Post(path+action, func(r *Request) error {
			if _, err := apply(r, r.Param("id")); err != nil {
				return err
			}
			return w.redirectToRun(r, r.Param("id"), notice)
		}, w.showRun)
	}
	decide := func(approved bool) func(*Request, string) (workflow.Run, error) {
		return func(r *Request, id string) (workflow.Run, error) {
			return w.workflows.Decide(r.Context(), r.Principal, id, approved, workflow.Decision{Node: r.Field("node"), Comment: r.Field("comment")})
		}
	}
	change("/approve", "Approved.", decide(true))
	change("/reject", "Rejected.", decide(false))
	change("/cancel", "Cancelled.", func(r *Request, id string) (workflow.Run, error) {
		return w.workflows.Cancel(r.Context(), r.Principal, id)
	})
	change("/resolve", "Settled.", func(r *Request, id string) (workflow.Run, error) {
		run, err := w.workflows.Resolve(r.Context(), r.Principal, id, workflow.Resolution{Node: r.Field("node"), Action: r.Field("action"), Attempt: r.version()})
		return run, asVersionConflict(err)
	})
}

// redirectToRun redirects to a run's page. It falls back to the list of workflows, because an
// approver may lose access to the run once they have decided.
func (w workflowPages) redirectToRun(r *Request, id, notice string) error {
	run, err := w.workflows.Run(r.Context(), r.Principal, id, runWait)
	if fault.Is(err, fault.KindNotFound) {
		return r.Redirect(r.Base+"/workflows", notice)
	}
	return r.finish(err, workflowPath(run.Slug)+"/runs/"+run.ID, notice)
}

func (w workflowPages) showRun(r *Request) error {
	ctx, p := r.Context(), r.Principal
	run, err := w.workflows.Run(ctx, p, r.Param("id"), 0)
	if err != nil {
		return err
	}
	page := struct {
		workflow.Run

		Diagram diagram
		// CanApprove is set if the run is waiting for this member's approval.
		CanApprove bool
	}{Run: run}
	// Skip the diagram if the version was published after the run began: it is a new workflow with the same slug.
	version, err := w.workflows.Version(ctx, p, run.Slug, run.Version)
	if err == nil && version.PublishedAt <= run.StartedAt {
		page.Diagram, err = drawWorkflow(version.Content, run)
	}
	if err != nil && !fault.Is(err, fault.KindNotFound) {
		return err
	}
	switch run.Status {
	case workflow.WaitingApproval:
		approvals, err := w.workflows.Approvals(ctx, p)
		if err != nil {
			return err
		}
		for _, pending := range approvals.Runs {
			page.CanApprove = page.CanApprove || pending.ID == run.ID
		}
	case workflow.Running:
		r.W.Header().Set("Refresh", "3; url="+r.Base+workflowPath(run.Slug)+"/runs/"+run.ID)
	}
	return r.Render("run", "Run of "+run.Slug, page)
}
