package dashboard

import (
	"cmp"
	"errors"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

type tracesPage struct {
	trace.List

	Period   trace.Period
	Chart    chart
	Revoked  []trace.RevokedKey
	Filtered bool
}

// Traces adds the list of traces with its activity chart, and each trace's timeline.
func (d *Dashboard) Traces(traces *trace.Recorder) {
	d.Get("/traces", func(r *Request) error {
		ctx, p := r.Context(), r.Principal
		filter := trace.Filter{Page: r.Pagination(), Channel: r.Field("channel"), Status: trace.Status(r.Field("status")), UserID: r.Field("user_id")}
		period := cmp.Or(trace.Period(r.Field("period")), trace.LastDay)
		activity, err := traces.Activity(ctx, p, period, filter)
		if err != nil {
			return err
		}
		list, listErr := traces.List(ctx, p, filter)
		revoked, revokedErr := traces.RevokedKeysInUse(ctx, p)
		if err := errors.Join(listErr, revokedErr); err != nil {
			return err
		}
		return r.Render("traces", "Traces", tracesPage{list, period, drawChart(activity), revoked, filter != trace.Filter{Page: filter.Page}})
	})
	d.Get("/traces/{id}", func(r *Request) error {
		found, err := traces.Get(r.Context(), r.Principal, r.Param("id"))
		if err != nil {
			return err
		}
		return r.Render("trace", found.Name, struct {
			trace.Detail

			Timeline []spanBar
		}{found, drawTimeline(found)})
	})
}
