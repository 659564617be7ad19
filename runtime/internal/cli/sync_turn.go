package cli

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/memory"
)

const (
	turnPollInterval = 300 * time.Millisecond
	renewInterval    = memory.SyncLease / 4
	// giveUpTimeout is how long a sync that has failed tries to free its turn for the next.
	giveUpTimeout = 2 * time.Second
)

// inTurn runs work while no other sync can, and gives it the id for its imports.
// A dry run takes no turn, and so needs no right to write.
func (m mirror) inTurn(ctx context.Context, c *client, wanted memory.NewSync, work func(syncID string) error) error {
	if m.dryRun {
		last, err := call[memory.LastSync](ctx, c, http.MethodGet, withQuery(m.route("syncs", "last"), map[string]string{"source": wanted.Source.Source, "user_id": m.user}), nil)
		if err == nil && !wanted.Force {
			err = wanted.Commit.CheckFollows(last.Commit)
		}
		if err != nil {
			return err
		}
		return work("")
	}
	turn, err := call[memory.Sync](ctx, c, http.MethodPost, m.route("syncs"), wanted)
	if err != nil {
		return err
	}
	working, stopRenewing := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { m.renew(working, c, turn.ID) })
	err = work(turn.ID)
	stopRenewing()
	renewing.Wait()

	if err != nil {
		ctx, c = context.WithoutCancel(ctx), c.within(giveUpTimeout)
	}
	_, endErr := call[struct{}](ctx, c, http.MethodDelete, m.route("syncs", turn.ID), nil)
	return cmp.Or(err, endErr)
}

// renew keeps the turn while files are read or a slow link carries an import.
func (m mirror) renew(ctx context.Context, c *client, syncID string) {
	for sleep(ctx, renewInterval) == nil {
		// If the turn is lost, the next import or the end of the sync finds out.
		_, _ = call[memory.Imported](ctx, c, http.MethodPost, m.route("import"), memory.Batch{SyncID: syncID})
	}
}

// awaitTurn repeats an attempt until it has had the turn from start to end.
func (in *invocation) awaitTurn(ctx context.Context, attempt func() (syncReport, error)) (syncReport, error) {
	for told := false; ; told = true {
		started := time.Now()
		report, err := attempt()
		if !hasCode(err, memory.CodeSyncRunning) && !hasCode(err, memory.CodeSyncExpired) {
			return report, err
		}
		if !told {
			in.say("Waiting for a turn: %v.", err)
		}
		// An attempt begins with a scan, which in a large folder must not take a whole core.
		if err := sleep(ctx, min(max(turnPollInterval, time.Since(started)), retryInterval)); err != nil {
			return syncReport{}, err
		}
	}
}

func hasCode(err error, code string) bool {
	refusal, ok := errors.AsType[*fault.Error](err)
	return ok && refusal.Code == code
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
