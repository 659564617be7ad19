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
	// everyone is the user whose counts are those of the whole tenant.
	everyone = ""
	// logScale keeps three decimals of a logarithm in an integer.
	logScale = 1000

	countsPerStatement = 20
)

// A slot is a row of trace_counts.
type slot struct {
	tenantID, userID, channel, name string
	width                           int64 // in milliseconds
	start                           db.Time
}

func (a slot) compare(b slot) int {
	return cmp.Or(cmp.Compare(a.tenantID, b.tenantID), cmp.Compare(a.userID, b.userID), cmp.Compare(a.channel, b.channel),
		cmp.Compare(a.name, b.name), cmp.Compare(a.width, b.width), cmp.Compare(a.start, b.start))
}

// A tally is what a slot holds. Logarithms add up like counts, and give a mean
// that one run which waited for a day does not swamp.
type tally struct {
	Calls       int64 `db:"calls"`
	Errors      int64 `db:"errors"`
	Refusals    int64 `db:"refusals"`
	LogDuration int64 `db:"log_duration"`
}

func tallyOf(t *Trace) tally {
	if t.Status == Refused {
		return tally{Calls: t.Attempts, Refusals: t.Attempts}
	}
	one := tally{Calls: 1, LogDuration: int64(math.Round(logScale * math.Log(float64(max(t.Duration.microseconds(), 1)))))}
	if t.Status == Failed {
		one.Errors = 1
	}
	return one
}

func (a tally) plus(b tally) tally {
	return tally{a.Calls + b.Calls, a.Errors + b.Errors, a.Refusals + b.Refusals, a.LogDuration + b.LogDuration}
}

func floor(t db.Time, width time.Duration) db.Time { return t - t%db.Time(width.Milliseconds()) }

// minutes holds the tallies of traces that have ended, by user and minute.
type minutes map[slot]tally

func (m minutes) add(traces []*Trace) {
	for _, t := range traces {
		at := slot{tenantID: t.TenantID, userID: t.UserID, channel: t.Channel, start: floor(t.StartedAt, time.Minute)}
		if t.Status != Refused { // a caller can make up any number of names to be refused
			at.name = t.Name
		}
		m[at] = m[at].plus(tallyOf(t))
	}
}

// slots spreads them over the rows that they count toward: the minute's and the hour's, the user's and everyone's.
func (m minutes) slots() map[slot]tally {
	slots := map[slot]tally{}
	for minute, sum := range m {
		for _, width := range []time.Duration{time.Minute, time.Hour} {
			for _, userID := range slices.Compact([]string{everyone, minute.userID}) {
				at := slot{minute.tenantID, userID, minute.channel, minute.name, width.Milliseconds(), floor(minute.start, width)}
				slots[at] = slots[at].plus(sum)
			}
		}
	}
	return slots
}

// store adds them to trace_counts. Every replica takes the rows in one order, so none deadlock.
func (m minutes) store(ctx context.Context, tx *db.Tx) error {
	slots := m.slots()
	for group := range slices.Chunk(slices.SortedFunc(maps.Keys(slots), slot.compare), countsPerStatement) {
		var rows []string
		var arguments []any
		for _, at := range group {
			sum := slots[at]
			var places []string
			for _, value := range []any{at.tenantID, at.userID, at.channel, at.name, at.width, at.start, sum.Calls, sum.Errors, sum.Refusals, sum.LogDuration} {
				arguments = append(arguments, value)
				places = append(places, fmt.Sprint("$", len(arguments)))
			}
			rows = append(rows, "("+strings.Join(places, ", ")+")")
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO trace_counts AS c (tenant_id, user_id, channel, name, width, start, calls, errors, refusals, log_duration)
			VALUES `+strings.Join(rows, ", ")+`
			ON CONFLICT (tenant_id, width, user_id, start, channel, name) DO UPDATE
			SET calls = c.calls + excluded.calls, errors = c.errors + excluded.errors,
				refusals = c.refusals + excluded.refusals, log_duration = c.log_duration + excluded.log_duration`,
			arguments...); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) storeMinutes(ctx context.Context) error {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	if len(r.minutes) == 0 {
		return nil
	}
	err := r.db.Write(ctx, func(tx *db.Tx) error { return r.minutes.store(ctx, tx) })
	if err == nil {
		clear(r.minutes)
	}
	return err
}

// countSaved counts the runs and turns that have ended. Doing so in their own
// transactions would make all of a tenant's wait in line for one row.
func (r *Recorder) countSaved(ctx context.Context) error {
	const due = `NOT counted AND status <> 'running'`
	// Without the order, PostgreSQL reads every trace until it has statistics, as after a restore.
	var first []string
	if err := r.db.SelectContext(ctx, &first, `SELECT id FROM traces WHERE `+due+` ORDER BY tenant_id, id LIMIT 1`); err != nil || len(first) == 0 {
		return err
	}
	var ended []*Trace
	err := r.db.Write(ctx, func(tx *db.Tx) error {
		if err := tx.SelectContext(ctx, &ended, `
			UPDATE traces SET counted = TRUE WHERE `+due+`
			RETURNING `+columns); err != nil {
			return err
		}
		counts := minutes{}
		counts.add(ended)
		return counts.store(ctx, tx)
	})
	if err != nil {
		return err
	}
	for _, t := range ended {
		t.saved = true
	}
	r.announce(ended)
	return nil
}
