package cli

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
)

const (
	turnPollInterval = 300 * time.Millisecond
	renewInterval    = memory.SyncLease / 4
	// giveUpTimeout is how long a sync that has failed tries to free its turn for the next.
	giveUpTimeout = 2 * time.Second
)

// checkCommit refuses a folder that is behind the commit that its source was last
// synced from, which it returns. The server can compare only their times.
func (m mirror) checkCommit(ctx context.Context, c *client.Client, scan *folder.Folder, wanted memory.NewSync) (memory.Commit, error) {
	synced, err := c.GetLastSync(ctx, m.agent, wanted.Source)
	last := synced.Commit
	if err = cmp.Or(err, wanted.Commit.CheckFollows(last)); err != nil || last.ID == "" || last.ID == wanted.Commit.ID {
		return last, err
	}
	if scan.MissedCommit(last.ID, last.Time.Std()) {
		return last, fault.New(fault.KindConflict, memory.CodeOlderCommit,
			"nothing was synced, because this folder is at commit %s, which does not include %s, from which its source has been synced", wanted.Commit, last)
	}
	return last, nil
}

// inTurn runs work while no other sync can, and gives it the id for its imports.
// A dry run takes no turn, and so needs no right to write.
func (m mirror) inTurn(ctx context.Context, c *client.Client, wanted memory.NewSync, work func(syncID string) error) error {
	if m.dryRun {
		return work("")
	}
	turn, err := c.BeginSync(ctx, m.agent, wanted)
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
		ctx, c = context.WithoutCancel(ctx), c.WithTimeout(giveUpTimeout)
	}
	return cmp.Or(err, c.EndSync(ctx, m.agent, turn.ID))
}

// renew keeps the turn while files are read or a slow link carries an import.
func (m mirror) renew(ctx context.Context, c *client.Client, syncID string) {
	for sleep(ctx, renewInterval) == nil {
		// If the turn is lost, the next import or the end of the sync finds out.
		_, _ = c.ImportDocuments(ctx, m.agent, memory.Batch{SyncID: syncID})
	}
}

// awaitTurn repeats an attempt until it has had the turn from start to end, and reports
// the changes of all. If it fails, it names what has been deleted, which no later sync would.
func (in *invocation) awaitTurn(ctx context.Context, attempt func() (syncReport, error)) (report syncReport, err error) {
	defer func() {
		if err != nil {
			for _, path := range report.Deleted {
				in.say("Deleted %s", path)
			}
		}
	}()
	for told := false; ; told = true {
		started, earlier := time.Now(), report
		report, err = attempt()
		report.include(earlier)
		if !client.HasCode(err, memory.CodeSyncRunning) && !client.HasCode(err, memory.CodeSyncExpired) {
			return report, err
		}
		if !told {
			in.say("Waiting for a turn: %v.", err)
		}
		// An attempt begins with a scan, which in a large folder must not take a whole core.
		if err := sleep(ctx, min(max(turnPollInterval, time.Since(started)), retryInterval)); err != nil {
			return report, err
		}
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
