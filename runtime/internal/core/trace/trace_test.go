package trace_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func finished(p access.Principal, channel, name string, status trace.Status) *trace.Trace {
	record := trace.Start(channel, name, access.Caller{Principal: p})
	record.Status = status
	return record
}

// names returns the names of the traces that match the filter, reading every page.
func names(t *testing.T, recorder *trace.Recorder, p access.Principal, filter trace.Filter) (found []string) {
	t.Helper()
	for filter.Limit = 2; ; {
		list, err := recorder.List(t.Context(), p, filter)
		if err != nil {
			t.Fatal(err)
		}
		for _, listed := range list.Traces {
			found = append(found, listed.Name)
		}
		if filter.Cursor = list.NextCursor; filter.Cursor == "" {
			return found
		}
	}
}

func TestFiltersAndPages(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator, recorder := tenanttest.New(t, database, "a"), trace.NewRecorder(database)
		recorder.Record(finished(operator, trace.ChannelPublicMCP, "one", trace.Completed))
		recorder.Record(finished(operator, trace.ChannelPublicMCP, "t\x00w\xffo", trace.Refused))
		recorder.Record(finished(operator, "workflow", "three\t\\", trace.Completed))
		recorder.Record(finished(tenanttest.New(t, database, "b"), "workflow", "foreign", trace.Completed))
		for filter, want := range map[trace.Filter][]string{
			{}:                                {"three\t\\", "two", "one"},
			{Channel: trace.ChannelPublicMCP}: {"two", "one"},
			{Channel: "workflow"}:             {"three\t\\"},
			{Status: trace.Refused}:           {"two"},
			{Status: trace.Completed, Channel: trace.ChannelPublicMCP}: {"one"},
		} {
			if got := names(t, recorder, operator, filter); !slices.Equal(got, want) {
				t.Errorf("%+v: got %q, want %q", filter, got, want)
			}
		}
	})
}

// The filters decide which index and conditions the query uses, so every combination is tested.
func TestEveryCombinationOfFiltersFindsExactlyItsTraces(t *testing.T) {
	users, channels := []string{"", "ann", "bob"}, []string{"", trace.ChannelPublicMCP, trace.ChannelAPI, trace.ChannelWorkflow}
	var filters []trace.Filter
	for _, user := range users {
		for _, channel := range channels {
			for _, status := range []trace.Status{"", trace.Completed, trace.Failed, trace.Refused} {
				filters = append(filters, trace.Filter{UserID: user, Channel: channel, Status: status})
			}
		}
	}
	// A trace for each filter that names a channel and a status.
	stored := slices.DeleteFunc(slices.Clone(filters), func(f trace.Filter) bool { return f.Channel == "" || f.Status == "" })
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator, recorder := tenanttest.New(t, database, "a"), trace.NewRecorder(database)
		for _, s := range stored {
			recorder.Record(finished(access.Principal{TenantID: operator.TenantID, UserID: s.UserID}, s.Channel, fmt.Sprint(s), s.Status))
		}
		for _, f := range filters {
			var want []string
			for _, s := range slices.Backward(stored) {
				if cmp.Or(f.UserID, s.UserID) == s.UserID && cmp.Or(f.Channel, s.Channel) == s.Channel && cmp.Or(f.Status, s.Status) == s.Status {
					want = append(want, fmt.Sprint(s))
				}
			}
			assert.DeepEqual(t, fmt.Sprint(f), names(t, recorder, operator, f), want)
		}
	})
}

func TestAdminsSeeThatACallHappenedNotWhatItSaid(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator, recorder := tenanttest.New(t, database, "a"), trace.NewRecorder(database)
		caller := tenanttest.Member(t, database, operator, "caller", access.Viewer)
		admin := tenanttest.Member(t, database, operator, "admin", access.Owner)
		run := finished(caller, "workflow", "run", trace.Failed)
		run.Paths, run.PersonalPaths, run.Error = trace.Paths{"a", "b"}, trace.Paths{"diary"}, "said"
		if err := database.Write(t.Context(), func(tx *db.Tx) error {
			if err := trace.Save(t.Context(), tx, run); err != nil {
				return err
			}
			return trace.AddSpan(t.Context(), tx, run, trace.Span{Name: "step", Error: "said", Duration: 1.5})
		}); err != nil {
			t.Fatal(err)
		}

		for reader, want := range map[access.Principal]string{caller: "diary said said", operator: "diary said said", admin: "  "} {
			got, err := recorder.Get(t.Context(), reader, run.ID)
			if err != nil || len(got.Spans) != 1 || got.Spans[0].Duration != 1.5 || !slices.Equal(got.Paths, run.Paths) {
				t.Fatalf("%s: %+v, %v", reader.UserID, got, err)
			}
			if private := strings.Join(got.PersonalPaths, "") + " " + got.Error + " " + got.Spans[0].Error; private != want {
				t.Errorf("%q sees %q", reader.UserID, private)
			}
		}
		for _, stranger := range []access.Principal{tenanttest.Member(t, database, operator, "peer", access.Member), tenanttest.New(t, database, "b")} {
			if _, err := recorder.Get(t.Context(), stranger, run.ID); !fault.Is(err, fault.KindNotFound) {
				t.Errorf("%q got %v", stranger.UserID, err)
			}
		}
	})
}

func TestAFailedFlushLosesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator, recorder := tenanttest.New(t, database, "a"), trace.NewRecorder(database)
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		counted := finished(operator, trace.ChannelPublicMCP, "counted", trace.Refused)
		for _, ctx := range []context.Context{t.Context(), cancelled, cancelled} {
			recorder.CountAttempt(new(*counted))
			recorder.CountAttempt(new(*counted))
			if err := recorder.Flush(ctx); (err != nil) != (ctx == cancelled) {
				t.Fatalf("flush: %v", err)
			}
			recorder.Record(finished(operator, trace.ChannelPublicMCP, "call", trace.Completed))
		}
		if got := names(t, recorder, operator, trace.Filter{}); !slices.Equal(got, []string{"call", "call", "call", "counted"}) {
			t.Errorf("stored %q", got)
		}
		if got, err := recorder.Get(t.Context(), operator, counted.ID); err != nil || got.Attempts != 6 {
			t.Errorf("%d attempts counted, %v", got.Attempts, err)
		}
	})
}

func TestPruneDoesNotWaitForTracesThatAreBeingRedacted(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // if Prune waited, it would wait forever
	defer cancel()
	database := dbtest.Postgres(t)
	operator, cutoff := tenanttest.New(t, database, "a"), time.Now().Add(time.Hour)
	ann := tenanttest.Member(t, database, operator, "ann", access.Member)
	for _, caller := range []access.Principal{ann, operator} {
		old := finished(caller, "workflow", "old", trace.Completed)
		assert.NoError(t, database.Write(ctx, func(tx *db.Tx) error {
			return errors.Join(trace.Save(ctx, tx, old), trace.AddSpan(ctx, tx, old, trace.Span{Name: "step", Output: "private"}))
		}))
	}
	pruneAndCount := func() (left []int) {
		assert.NoError(t, trace.Prune(ctx, database, cutoff))
		assert.NoError(t, database.SelectContext(ctx, &left, `SELECT count(*) FROM traces UNION ALL SELECT count(*) FROM spans`))
		return left
	}
	assert.NoError(t, database.Write(ctx, func(tx *db.Tx) error {
		assert.NoError(t, trace.RedactUser(ctx, tx, ann.TenantID, ann.UserID))
		assert.DeepEqual(t, "the traces and spans left during the redaction", pruneAndCount(), []int{1, 1})
		return nil
	}))
	assert.DeepEqual(t, "those left after it", pruneAndCount(), []int{0, 0})
}

func TestPruneKeepsWhatIsRecentOrRunning(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		operator, recorder := tenanttest.New(t, database, "a"), trace.NewRecorder(database)
		cutoff := time.Now().Add(-time.Hour)
		recordOld := func(name string, status trace.Status) {
			old := finished(operator, "workflow", name, status)
			old.ID = db.FirstIDAt(cutoff.Add(-time.Millisecond)) + old.ID
			recorder.Record(old)
		}
		for range 2001 { // more than one step's worth
			recordOld("old", trace.Completed)
		}
		recordOld("running", trace.Running)
		recorder.Record(finished(operator, "workflow", "recent", trace.Completed))
		if err := recorder.Flush(t.Context()); err != nil {
			t.Fatal(err)
		}
		if err := trace.Prune(t.Context(), database, cutoff); err != nil {
			t.Fatal(err)
		}
		if got := names(t, recorder, operator, trace.Filter{}); !slices.Equal(got, []string{"recent", "running"}) {
			t.Errorf("kept %d: %.3q", len(got), got)
		}
	})
}
