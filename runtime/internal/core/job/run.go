package job

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const (
	// leaseLength is how long a job waits for a replica that has died.
	leaseLength = 10 * time.Second
	// The wait before a retry starts at firstRetry, and doubles with each failure up to slowestRetry.
	firstRetry    = 10 * time.Second
	slowestRetry  = time.Hour
	maxErrorBytes = 2000
)

// claimable selects the jobs that nobody holds at the time $1, and that are due or
// were left unfinished by a replica whose lease ran out.
const claimable = `lease_until <= $1 AND (lease_until > 0 OR due_at BETWEEN 1 AND $1)`

// A Run is one attempt at a job, by the replica that holds its lease.
type Run struct {
	// Key says which job of its kind this is.
	Key string

	db       *db.DB
	kind     Kind
	fence    string
	failures int // in a row, before this run
	progress atomic.Pointer[Progress]
}

// claim leases the kind's longest-waiting job, or returns sql.ErrNoRows. It clears
// due_at, so that a value found there later means that another run is wanted.
func claim(ctx context.Context, database *db.DB, kind Kind) (*Run, error) {
	run := &Run{db: database, kind: kind, fence: db.NewID()}
	run.SetProgress(Progress{})
	return run, database.Write(ctx, func(tx *db.Tx) error {
		// The outer condition is checked again under the row's lock, so only one replica wins.
		return tx.QueryRowxContext(ctx, `
			UPDATE jobs SET due_at = 0, lease_until = $3, fence = $4, done = 0, total = 0
			WHERE name = $2 AND `+claimable+`
				AND key = (SELECT key FROM jobs WHERE name = $2 AND `+claimable+` ORDER BY due_at, key LIMIT 1)
			RETURNING key, failures`,
			db.Now(), kind.Name, db.Now().Add(leaseLength), run.fence).Scan(&run.Key, &run.failures)
	})
}

// SetProgress records how far the run is. It is stored with the next Write or renewal of the lease.
func (r *Run) SetProgress(progress Progress) { r.progress.Store(&progress) }

// Write is db.Write behind the fence: if another replica has taken the job over,
// it commits nothing and returns ErrLeaseLost.
func (r *Run) Write(ctx context.Context, change func(*db.Tx) error) error {
	return r.db.Write(ctx, func(tx *db.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		// The job's row is locked last, so that a slow change does not hold up Schedule.
		return r.renew(ctx, tx)
	})
}

func (r *Run) renew(ctx context.Context, tx *db.Tx) error {
	progress := r.progress.Load()
	return Fenced(ctx, tx, `UPDATE jobs SET lease_until = $4, done = $5, total = $6 WHERE name = $1 AND key = $2 AND fence = $3`,
		r.kind.Name, r.Key, r.fence, db.Now().Add(leaseLength), progress.Done, progress.Total)
}

// finish stores the run's outcome, gives up the lease, and schedules the retry or the next periodic run.
func (r *Run) finish(ctx context.Context, failure error) error {
	wait, failures, message := r.kind.Every, 0, ""
	if failure != nil {
		wait, failures, message = retryDelay(r.failures), r.failures+1, text.Truncate(failure.Error(), maxErrorBytes)
	}
	progress := r.progress.Load()
	return r.db.Write(ctx, func(tx *db.Tx) error {
		err := Fenced(ctx, tx, `
			UPDATE jobs SET lease_until = 0, fence = '', done = $4, total = $5, finished_at = $6, failures = $7, last_error = $8
			WHERE name = $1 AND key = $2 AND fence = $3`,
			r.kind.Name, r.Key, r.fence, progress.Done, progress.Total, db.Now(), failures, message)
		if err != nil || wait == 0 {
			return err
		}
		return Schedule(ctx, tx, r.kind.Name, r.Key, db.Now().Add(wait))
	})
}

// release ends the lease of an unfinished run, so that another replica goes on at once.
func (r *Run) release(ctx context.Context) error {
	return r.db.Write(ctx, func(tx *db.Tx) error {
		return Fenced(ctx, tx, `UPDATE jobs SET lease_until = $4, fence = '' WHERE name = $1 AND key = $2 AND fence = $3`,
			r.kind.Name, r.Key, r.fence, db.Now())
	})
}

func retryDelay(earlierFailures int) time.Duration {
	const maxDoublings = 20 // far past slowestRetry, and short of an overflow
	return min(firstRetry<<min(earlierFailures, maxDoublings), slowestRetry)
}
