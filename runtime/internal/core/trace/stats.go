package trace

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Period is a time range that ends now.
type Period string

// The periods.
const (
	LastHour  Period = "hour"
	LastDay   Period = "day"
	LastMonth Period = "month"
)

// periods gives each period's number of steps, their length, and the bucket width to read them from.
var periods = map[Period]struct {
	steps       int
	step, width time.Duration
}{
	LastHour:  {60, time.Minute, time.Minute},
	LastDay:   {24, time.Hour, time.Hour},
	LastMonth: {30, 24 * time.Hour, time.Hour},
}

// Count summarizes the finished traces that began in one time range.
type Count struct {
	Start db.Time `json:"start"`
	// Calls includes the errors and the refusals.
	Calls    int64 `json:"calls"`
	Errors   int64 `json:"errors"`
	Refusals int64 `json:"refusals"`
	// Typical is the geometric mean of the durations, excluding refusals.
	Typical Duration `json:"typical_ms"`
}

func (c counters) toCount(start db.Time) Count {
	count := Count{Start: start, Calls: c.Calls, Errors: c.Errors, Refusals: c.Refusals}
	if timed := c.Calls - c.Refusals; timed > 0 {
		count.Typical = Duration(math.Round(math.Exp(float64(c.LogDuration)/float64(timed)/logScale))) / 1000
	}
	return count
}

// Activity holds the totals for a period, and for each of its equal steps, oldest first.
type Activity struct {
	Total Count   `json:"total"`
	Steps []Count `json:"steps"`
}

// Activity counts the traces that p may list. It uses only the filter's Channel and UserID.
func (r *Recorder) Activity(ctx context.Context, p access.Principal, period Period, filter Filter) (Activity, error) {
	spec, ok := periods[period]
	if !ok {
		return Activity{}, fault.Invalid("the period must be hour, day or month")
	}
	userID, err := r.prepareStats(ctx, p, filter)
	if err != nil {
		return Activity{}, err
	}
	step := db.Time(spec.step.Milliseconds())
	last := roundDown(db.Now(), spec.step)
	first := last - db.Time(spec.steps-1)*step
	var rows []struct {
		counters

		Step int `db:"step"`
	}
	if err := r.db.SelectContext(ctx, &rows, `
		SELECT (start - $4) / $6 AS step,
			SUM(calls) AS calls, SUM(errors) AS errors, SUM(refusals) AS refusals, SUM(log_duration) AS log_duration
		FROM trace_counts
		WHERE tenant_id = $1 AND width = $2 AND user_id = $3 AND start >= $4 AND start < $5 AND $7 IN ('', channel)
		GROUP BY 1`,
		p.TenantID, spec.width.Milliseconds(), userID, first, last+step, step, filter.Channel); err != nil {
		return Activity{}, err
	}
	var total counters
	sums := make([]counters, spec.steps)
	for _, row := range rows {
		sums[row.Step], total = row.counters, total.plus(row.counters)
	}
	activity := Activity{Total: total.toCount(first)}
	for i, sum := range sums {
		activity.Steps = append(activity.Steps, sum.toCount(first+db.Time(i)*step))
	}
	return activity, nil
}

const maxBusiest = 50

// Usage summarizes the finished traces that a principal may list.
type Usage struct {
	Calls   int64       `json:"calls"`
	Errors  int64       `json:"errors"`
	Refused int64       `json:"refused"`
	Busiest []NameUsage `json:"busiest"`
}

// NameUsage summarizes the traces with one name on one channel, excluding refusals.
type NameUsage struct {
	Channel string `json:"channel"`
	Name    string `json:"name"`
	Calls   int64  `json:"calls"`
	Errors  int64  `json:"errors"`
	// Typical is the geometric mean of the durations.
	Typical Duration `json:"typical_ms"`
}

// Usage counts the calls made since the given time, rounded down to the hour.
func (r *Recorder) Usage(ctx context.Context, p access.Principal, since time.Time) (Usage, error) {
	userID, err := r.prepareStats(ctx, p, Filter{})
	if err != nil {
		return Usage{}, err
	}
	var rows []struct {
		counters

		Channel string `db:"channel"`
		Name    string `db:"name"`
	}
	err = r.db.SelectContext(ctx, &rows, `
		SELECT channel, name, SUM(calls) AS calls, SUM(errors) AS errors, SUM(refusals) AS refusals, SUM(log_duration) AS log_duration
		FROM trace_counts WHERE tenant_id = $1 AND width = $2 AND user_id = $3 AND start >= $4
		GROUP BY channel, name ORDER BY 3 DESC, channel, name`,
		p.TenantID, time.Hour.Milliseconds(), userID, roundDown(db.At(since), time.Hour))
	var usage Usage
	for _, row := range rows {
		usage.Calls += row.Calls
		usage.Errors += row.Errors
		usage.Refused += row.Refusals
		if row.Name != "" && len(usage.Busiest) < maxBusiest {
			usage.Busiest = append(usage.Busiest, NameUsage{row.Channel, row.Name, row.Calls, row.Errors, row.toCount(0).Typical})
		}
	}
	return usage, err
}

// prepareStats stores this replica's pending counts, and returns the user whose counts p will be shown.
func (r *Recorder) prepareStats(ctx context.Context, p access.Principal, filter Filter) (string, error) {
	userID, err := filter.resolveUser(p)
	if err = cmp.Or(r.prepareRead(ctx, p), err); err != nil {
		return "", err
	}
	return userID, r.countSavedTraces(ctx)
}
