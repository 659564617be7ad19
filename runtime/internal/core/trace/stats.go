package trace

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Period is a stretch of time that ends now.
type Period string

// The periods.
const (
	LastHour  Period = "hour"
	LastDay   Period = "day"
	LastMonth Period = "month"
)

// periods gives each its steps, and the width of the stored counts that make them up.
var periods = map[Period]struct {
	steps        int
	step, stored time.Duration
}{
	LastHour:  {60, time.Minute, time.Minute},
	LastDay:   {24, time.Hour, time.Hour},
	LastMonth: {30, 24 * time.Hour, time.Hour},
}

// Count sums up the traces that began in one stretch of time, and have ended.
type Count struct {
	Start db.Time `json:"start"`
	// Calls includes the errors and the refusals.
	Calls    int64 `json:"calls"`
	Errors   int64 `json:"errors"`
	Refusals int64 `json:"refusals"`
	// Typical is the geometric mean of the durations, refusals left out.
	Typical Duration `json:"typical_ms"`
}

func (a tally) count(start db.Time) Count {
	count := Count{Start: start, Calls: a.Calls, Errors: a.Errors, Refusals: a.Refusals}
	if timed := a.Calls - a.Refusals; timed > 0 {
		count.Typical = Duration(math.Round(math.Exp(float64(a.LogDuration)/float64(timed)/logScale))) / 1000
	}
	return count
}

// Activity is a period as a whole, and in equal steps, the oldest first.
type Activity struct {
	Total Count   `json:"total"`
	Steps []Count `json:"steps"`
}

// Activity counts the traces that p may list. Of the filter it heeds the channel and the user.
func (r *Recorder) Activity(ctx context.Context, p access.Principal, period Period, filter Filter) (Activity, error) {
	shape, known := periods[period]
	if !known {
		return Activity{}, fault.Invalid("the period must be hour, day or month")
	}
	userID, err := filter.user(p)
	if err = cmp.Or(r.prepareRead(ctx, p), err); err != nil {
		return Activity{}, err
	}
	if err := r.countSaved(ctx); err != nil {
		return Activity{}, err
	}
	step := db.Time(shape.step.Milliseconds())
	last := floor(db.Now(), shape.step)
	first := last - db.Time(shape.steps-1)*step
	var rows []struct {
		tally

		Step int `db:"step"`
	}
	if err := r.db.SelectContext(ctx, &rows, `
		SELECT (start - $4) / $6 AS step,
			SUM(calls) AS calls, SUM(errors) AS errors, SUM(refusals) AS refusals, SUM(log_duration) AS log_duration
		FROM trace_counts
		WHERE tenant_id = $1 AND width = $2 AND user_id = $3 AND start >= $4 AND start < $5 AND $7 IN ('', channel)
		GROUP BY 1`,
		p.TenantID, shape.stored.Milliseconds(), userID, first, last+step, step, filter.Channel); err != nil {
		return Activity{}, err
	}
	var total tally
	sums := make([]tally, shape.steps)
	for _, row := range rows {
		sums[row.Step], total = row.tally, total.plus(row.tally)
	}
	activity := Activity{Total: total.count(first)}
	for i, sum := range sums {
		activity.Steps = append(activity.Steps, sum.count(first+db.Time(i)*step))
	}
	return activity, nil
}

// RevokedKey is a key that a client still sends, and its latest refusal.
type RevokedKey struct {
	Name    string  `json:"name" db:"name"`
	Prefix  string  `json:"prefix" db:"key_prefix"`
	TraceID string  `json:"trace_id" db:"id"`
	Address string  `json:"address" db:"address"`
	TriedAt db.Time `json:"tried_at" db:"started_at"`
}

// RevokedInUse returns the revoked keys among the last day's latest refusals that p may list.
func (r *Recorder) RevokedInUse(ctx context.Context, p access.Principal) (keys []RevokedKey, err error) {
	if err := r.prepareRead(ctx, p); err != nil {
		return nil, err
	}
	var refusals []RevokedKey
	err = r.db.SelectContext(ctx, &refusals, `
		SELECT id, key_prefix, address, started_at, COALESCE((SELECT name FROM api_keys WHERE api_keys.id = key_id), '') AS name
		FROM traces`+r.db.IndexedBy("traces_of_revoked_keys")+`
		WHERE `+visible+` AND reason = '`+access.ReasonRevoked+`' AND id >= $4 ORDER BY id DESC LIMIT 500`,
		p.TenantID, seesAll(p), p.UserID, db.FirstIDAt(time.Now().Add(-24*time.Hour)))
	for _, refusal := range refusals {
		if !slices.ContainsFunc(keys, func(key RevokedKey) bool { return key.Prefix == refusal.Prefix }) {
			keys = append(keys, refusal)
		}
	}
	return keys, err
}
