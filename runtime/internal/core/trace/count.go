package trace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

const (
	// allUsers is the user id under which the whole tenant's counts are stored.
	allUsers = ""
	// logScale multiplies a logarithm, so that it is stored as an integer with three decimal places.
	logScale = 1000

	countsPerStatement = 20
)

// A bucket is the key of a row of trace_counts.
type bucket struct {
	tenantID, userID, channel, name string
	width                           int64 // in milliseconds
	start                           db.Time
}

func (a bucket) compare(b bucket) int {
	return cmp.Or(cmp.Compare(a.tenantID, b.tenantID), cmp.Compare(a.userID, b.userID), cmp.Compare(a.channel, b.channel),
		cmp.Compare(a.name, b.name), cmp.Compare(a.width, b.width), cmp.Compare(a.start, b.start))
}

// counters are the values of a bucket. LogDuration sums the logarithms of the durations. It gives a
// geometric mean, which a single day-long run cannot dominate.
type counters struct {
	Calls       int64 `db:"calls"`
	Errors      int64 `db:"errors"`
	Refusals    int64 `db:"refusals"`
	LogDuration int64 `db:"log_duration"`
}

func countersOf(t *Trace) counters {
	if t.Status == Refused {
		return counters{Calls: t.Attempts, Refusals: t.Attempts}
	}
	c := counters{Calls: 1, LogDuration: int64(math.Round(logScale * math.Log(float64(max(t.Duration.microseconds(), 1)))))}
	if t.Status == Failed {
		c.Errors = 1
	}
	return c
}

func (c counters) plus(b counters) counters {
	return counters{c.Calls + b.Calls, c.Errors + b.Errors, c.Refusals + b.Refusals, c.LogDuration + b.LogDuration}
}

func roundDown(t db.Time, width time.Duration) db.Time { return t - t%db.Time(width.Milliseconds()) }

// minuteCounts accumulates the counters of finished traces, by user and minute.
type minuteCounts map[bucket]counters

func (m minuteCounts) add(traces []*Trace) {
	for _, t := range traces {
		key := bucket{tenantID: t.TenantID, userID: t.UserID, channel: t.Channel, start: roundDown(t.StartedAt, time.Minute)}
		if t.Status != Refused { // a refused call can have any name, which would create unlimited buckets
			key.name = t.Name
		}
		m[key] = m[key].plus(countersOf(t))
	}
}

// buckets adds each entry to its minute and to its hour, both for its user and for allUsers.
func (m minuteCounts) buckets() map[bucket]counters {
	buckets := map[bucket]counters{}
	for minute, sum := range m {
		for _, width := range []time.Duration{time.Minute, time.Hour} {
			for _, userID := range slices.Compact([]string{allUsers, minute.userID}) {
				key := bucket{minute.tenantID, userID, minute.channel, minute.name, width.Milliseconds(), roundDown(minute.start, width)}
				buckets[key] = buckets[key].plus(sum)
			}
		}
	}
	return buckets
}

// store adds the counts to trace_counts. It sorts the rows, so that replicas cannot deadlock.
func (m minuteCounts) store(ctx context.Context, tx *db.Tx) error {
	buckets := m.buckets()
	for group := range slices.Chunk(slices.SortedFunc(maps.Keys(buckets), bucket.compare), countsPerStatement) {
		var rows []string
		var args []any
		for _, key := range group {
			sum := buckets[key]
			var params []string
			for _, value := range []any{key.tenantID, key.userID, key.channel, key.name, key.width, key.start, sum.Calls, sum.Errors, sum.Refusals, sum.LogDuration} {
				args = append(args, value)
				params = append(params, fmt.Sprint("$", len(args)))
			}
			rows = append(rows, "("+strings.Join(params, ", ")+")")
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO trace_counts AS c (tenant_id, user_id, channel, name, width, start, calls, errors, refusals, log_duration)
			VALUES `+strings.Join(rows, ", ")+`
			ON CONFLICT (tenant_id, width, user_id, start, channel, name) DO UPDATE
			SET calls = c.calls + excluded.calls, errors = c.errors + excluded.errors,
				refusals = c.refusals + excluded.refusals, log_duration = c.log_duration + excluded.log_duration`,
			args...); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) flushCounts(ctx context.Context) error {
	r.flushMu.Lock()
	defer r.flushMu.Unlock()
	if len(r.minutes) == 0 {
		return nil
	}
	err := r.db.Write(ctx, func(tx *db.Tx) error { return r.minutes.store(ctx, tx) })
	if err == nil {
		clear(r.minutes)
	}
	return err
}

// countSavedTraces adds finished runs and turns to trace_counts. Save does not do this itself,
// because all of a tenant's runs and turns would then contend for one row.
func (r *Recorder) countSavedTraces(ctx context.Context) error {
	const uncounted = `NOT counted AND status <> 'running'`
	// Without ORDER BY, PostgreSQL scans every trace while it has no statistics, as after a restore.
	var first []string
	if err := r.db.SelectContext(ctx, &first, `SELECT id FROM traces WHERE `+uncounted+` ORDER BY tenant_id, id LIMIT 1`); err != nil || len(first) == 0 {
		return err
	}
	var ended []*Trace
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		if err := tx.SelectContext(ctx, &ended, `
			UPDATE traces SET counted = TRUE WHERE `+uncounted+`
			RETURNING `+columns); err != nil {
			return err
		}
		counts := minuteCounts{}
		counts.add(ended)
		return counts.store(ctx, tx)
	})
	if err != nil {
		return err
	}
	for _, t := range ended {
		t.saved = true
	}
	r.notifyWatchers(ended)
	return nil
}
