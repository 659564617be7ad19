package dashboard

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
)

// runPatience is how long a form waits for its run to rest, so that a quick one is first seen finished.
const runPatience = 2 * time.Second

func (w workflowPages) addRuns(d *Dashboard) {
	const path = "/workflows/{slug}/runs/{id}"
	d.Post("/workflows/{slug}/runs", func(v *Visit) error {
		id, err := w.workflows.Start(v.Context(), v.Principal, v.Param("slug"), workflow.NewRun{
			Input: jsontext.Value(cmp.Or(v.Field("input"), "{}")), ExpectedVersion: new(v.version()),
		})
		if err != nil {
			return overtaken(err, "nothing was run, because another version has been published since you opened the page; look at what it does, below")
		}
		return w.follow(v, id, "")
	}, w.show)
	d.Get(path, w.run)

	change := func(action, notice string, apply func(v *Visit, id string) (workflow.Run, error)) {
		d.Post(path+action, func(v *Visit) error {
			if _, err := apply(v, v.Param("id")); err != nil {
				return err
			}
			return w.follow(v, v.Param("id"), notice)
		}, w.run)
	}
	decide := func(approved bool) func(*Visit, string) (workflow.Run, error) {
		return func(v *Visit, id string) (workflow.Run, error) {
			return w.workflows.Decide(v.Context(), v.Principal, id, approved, workflow.Decision{Node: v.Field("node"), Comment: v.Field("comment")})
		}
	}
	change("/approve", "Approved.", decide(true))
	change("/reject", "Rejected.", decide(false))
	change("/cancel", "Cancelled.", func(v *Visit, id string) (workflow.Run, error) {
		return w.workflows.Cancel(v.Context(), v.Principal, id)
	})
	change("/resolve", "Settled.", func(v *Visit, id string) (workflow.Run, error) {
		run, err := w.workflows.Resolve(v.Context(), v.Principal, id, workflow.Resolution{Node: v.Field("node"), Action: v.Field("action"), Attempt: v.version()})
		return run, overtakenIfConflict(err)
	})
}

// follow goes to a run's page. An approver who has decided may no longer see it, and goes to the list.
func (w workflowPages) follow(v *Visit, id, notice string) error {
	run, err := w.workflows.Run(v.Context(), v.Principal, id, runPatience)
	if fault.Is(err, fault.KindNotFound) {
		return v.Done("/workflows", notice)
	}
	return v.finish(err, workflowPath(run.Slug)+"/runs/"+run.ID, notice)
}

func (w workflowPages) run(v *Visit) error {
	ctx, p := v.Context(), v.Principal
	run, err := w.workflows.Run(ctx, p, v.Param("id"), 0)
	if err != nil {
		return err
	}
	page := struct {
		workflow.Run

		Picture picture
		// Asked is set if the member may decide what it waits for.
		Asked bool
	}{Run: run}
	// The workflow may have been deleted since, and its name given to another.
	version, err := w.workflows.Version(ctx, p, run.Slug, run.Version)
	if err == nil && version.PublishedAt <= run.StartedAt {
		page.Picture, err = drawWorkflow(version.Content, run)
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
		for _, asking := range approvals.Runs {
			page.Asked = page.Asked || asking.ID == run.ID
		}
	case workflow.Running:
		v.W.Header().Set("Refresh", "3; url="+v.Base+workflowPath(run.Slug)+"/runs/"+run.ID)
	}
	return v.Render("run", "Run of "+run.Slug, page)
}
