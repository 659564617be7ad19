package trace_test

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

func TestActivityCountsWhatTheReaderMayList(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator, recorder := tenanttest.New(t, database, "a"), trace.NewRecorder(database)
		ann := tenanttest.Member(t, database, operator, "ann", access.Member)
		record := func(p access.Principal, status trace.Status, ago time.Duration, took trace.Duration) {
			call := finished(p, trace.ChannelPublicMCP, "call", status)
			call.StartedAt, call.Duration = db.At(time.Now().Add(-ago)), took
			recorder.Record(call)
		}
		record(ann, trace.Completed, 0, 2)
		record(ann, trace.Failed, 0, 8)
		record(ann, trace.Completed, 3*time.Hour, 4)
		record(operator, trace.Completed, 72*time.Hour, 4)
		record(tenanttest.New(t, database, "b"), trace.Failed, 0, 900)
		for range 2 {
			recorder.CountAttempt(finished(operator, trace.ChannelPublicMCP, "authentication", trace.Refused))
		}
		run := finished(ann, "workflow", "run", trace.Running)
		for _, status := range []trace.Status{trace.Running, trace.Failed, trace.Failed} { // a trace is counted once, when it ends
			run.Status, run.Duration = status, 4
			if err := database.Write(t.Context(), func(tx *db.Tx) error { return trace.Save(t.Context(), tx, run) }); err != nil {
				t.Fatal(err)
			}
			if _, err := recorder.Activity(t.Context(), ann, trace.LastHour, trace.Filter{}); err != nil {
				t.Fatal(err)
			}
		}

		for _, c := range []struct {
			reader access.Principal
			period trace.Period
			filter trace.Filter
			want   [3]int64 // calls, errors and refusals
		}{
			{operator, trace.LastHour, trace.Filter{}, [3]int64{5, 2, 2}},
			{operator, trace.LastDay, trace.Filter{}, [3]int64{6, 2, 2}},
			{operator, trace.LastMonth, trace.Filter{}, [3]int64{7, 2, 2}},
			{operator, trace.LastMonth, trace.Filter{UserID: "Ann"}, [3]int64{4, 2, 0}},
			{ann, trace.LastMonth, trace.Filter{}, [3]int64{4, 2, 0}},
			{ann, trace.LastMonth, trace.Filter{Channel: "workflow"}, [3]int64{1, 1, 0}},
		} {
			got, err := recorder.Activity(t.Context(), c.reader, c.period, c.filter)
			total, inSteps := got.Total, int64(0)
			for _, step := range got.Steps {
				inSteps += step.Calls
			}
			if err != nil || [3]int64{total.Calls, total.Errors, total.Refusals} != c.want || inSteps != total.Calls || math.Abs(float64(total.Typical)-4) > 0.01 {
				t.Errorf("%q, %s, %+v: %+v with %d in its steps (%v), want %v and 4 ms", c.reader.UserID, c.period, c.filter, total, inSteps, err, c.want)
			}
		}
		usage, err := recorder.Usage(t.Context(), operator, time.Now().Add(-24*time.Hour))
		for i := range usage.Busiest {
			usage.Busiest[i].Typical = trace.Duration(math.Round(float64(usage.Busiest[i].Typical)))
		}
		if want := (trace.Usage{Calls: 6, Errors: 2, Refused: 2, Busiest: []trace.NameUsage{
			{Channel: trace.ChannelPublicMCP, Name: "call", Calls: 3, Errors: 1, Typical: 4},
			{Channel: "workflow", Name: "run", Calls: 1, Errors: 1, Typical: 4},
		}}); err != nil || !reflect.DeepEqual(usage, want) {
			t.Errorf("the day's usage is %+v (%v), want %+v", usage, err, want)
		}
		if got := names(t, recorder, operator, trace.Filter{UserID: "ann"}); !slices.Equal(got, []string{"run", "call", "call", "call"}) {
			t.Errorf("Ann's traces are %q", got)
		}
		if _, err := recorder.Activity(t.Context(), ann, trace.LastDay, trace.Filter{UserID: "bob"}); !fault.Is(err, fault.KindForbidden) {
			t.Errorf("a member asked for another's counts: %v", err)
		}

		if err := trace.Prune(t.Context(), database, time.Now().Add(-48*time.Hour)); err != nil {
			t.Fatal(err)
		}
		if got, err := recorder.Activity(t.Context(), operator, trace.LastMonth, trace.Filter{}); err != nil || got.Total.Calls != 6 {
			t.Errorf("after pruning: %+v (%v), want 6 calls", got.Total, err)
		}
	})
}
