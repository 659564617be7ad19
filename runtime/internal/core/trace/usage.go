package trace

import (
	"cmp"
	"context"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

const maxBusiest = 50

// Usage sums up the traces that a principal may know of, and that have ended.
type Usage struct {
	Calls   int64       `json:"calls"`
	Errors  int64       `json:"errors"`
	Refused int64       `json:"refused"`
	Busiest []NameUsage `json:"busiest"`
}

// NameUsage sums up the traces of one name on one channel, refusals left out.
type NameUsage struct {
	Channel string `json:"channel"`
	Name    string `json:"name"`
	Calls   int64  `json:"calls"`
	Errors  int64  `json:"errors"`
	// Typical is the geometric mean of the durations.
	Typical Duration `json:"typical_ms"`
}

// Usage counts the calls made since the start of the hour that holds a moment.
func (r *Recorder) Usage(ctx context.Context, p access.Principal, since time.Time) (Usage, error) {
	userID, err := Filter{}.user(p)
	if err = cmp.Or(r.prepareRead(ctx, p), err); err != nil {
		return Usage{}, err
	}
	if err := r.countSaved(ctx); err != nil {
		return Usage{}, err
	}
	var rows []struct {
		tally

		Channel string `db:"channel"`
		Name    string `db:"name"`
	}
	err = r.db.SelectContext(ctx, &rows, `
		SELECT channel, name, SUM(calls) AS calls, SUM(errors) AS errors, SUM(refusals) AS refusals, SUM(log_duration) AS log_duration
		FROM trace_counts WHERE tenant_id = $1 AND width = $2 AND user_id = $3 AND start >= $4
		GROUP BY channel, name ORDER BY 3 DESC, channel, name`,
		p.TenantID, time.Hour.Milliseconds(), userID, floor(db.At(since), time.Hour))
	var usage Usage
	for _, row := range rows {
		usage.Calls += row.Calls
		usage.Errors += row.Errors
		usage.Refused += row.Refusals
		if row.Name != "" && len(usage.Busiest) < maxBusiest {
			usage.Busiest = append(usage.Busiest, NameUsage{row.Channel, row.Name, row.Calls, row.Errors, row.count(0).Typical})
		}
	}
	return usage, err
}
