package job

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// ErrLeaseLost means that a leased row has been taken over, ended or deleted by someone else.
var ErrLeaseLost = errors.New("the lease has been lost")

// Fenced runs an UPDATE whose condition holds only while the caller has the row's
// lease. It returns ErrLeaseLost if no row matched, which must fail the transaction.
func Fenced(ctx context.Context, tx *db.Tx, update string, args ...any) error {
	changed, err := tx.ExecCount(ctx, update, args...)
	if err == nil && changed == 0 {
		return ErrLeaseLost
	}
	return err
}

// A Lease is one replica's claim to a row. Jobs and workflow runs are both held this way.
type Lease struct {
	// Length is how long the claim lasts without a renewal.
	Length time.Duration
	// Renew extends the claim by Length, with Fenced.
	Renew func(context.Context, *db.Tx) error
}

// Hold calls work, and renews the lease until work returns. If a renewal finds the lease lost, Hold
// cancels work's context. A database outage does not cancel it, because the lease may still be this
// replica's. If another replica has taken over, work's next write through Fenced fails.
func (l Lease) Hold(ctx context.Context, database *db.DB, work func(context.Context) error) error {
	var renewing sync.WaitGroup
	defer renewing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	renewing.Go(func() {
		for ticks := time.Tick(l.Length / 4); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
			if err := database.Write(ctx, func(tx *db.Tx) error { return l.Renew(ctx, tx) }); errors.Is(err, ErrLeaseLost) {
				cancel()
			}
		}
	})
	return work(ctx)
}
