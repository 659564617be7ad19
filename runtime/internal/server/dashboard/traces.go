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

// Traces adds the list of traces under their chart, and each one's timeline.
func (d *Dashboard) Traces(traces *trace.Recorder) {
	d.Get("/traces", func(v *Visit) error {
		ctx, p := v.Context(), v.Principal
		filter := trace.Filter{Page: v.Page(), Channel: v.Field("channel"), Status: trace.Status(v.Field("status")), UserID: v.Field("user_id")}
		period := cmp.Or(trace.Period(v.Field("period")), trace.LastDay)
		activity, err := traces.Activity(ctx, p, period, filter)
		if err != nil {
			return err
		}
		list, listErr := traces.List(ctx, p, filter)
		revoked, revokedErr := traces.RevokedInUse(ctx, p)
		if err := errors.Join(listErr, revokedErr); err != nil {
			return err
		}
		return v.Render("traces", "Traces", tracesPage{list, period, drawChart(activity), revoked, filter != trace.Filter{Page: filter.Page}})
	})
	d.Get("/traces/{id}", func(v *Visit) error {
		found, err := traces.Get(v.Context(), v.Principal, v.Param("id"))
		if err != nil {
			return err
		}
		return v.Render("trace", found.Name, struct {
			trace.Detail

			Timeline []spanBar
		}{found, drawTimeline(found)})
	})
}
