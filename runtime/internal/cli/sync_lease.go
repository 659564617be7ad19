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
	leasePollInterval = 300 * time.Millisecond
	renewInterval     = memory.SyncLeaseLength / 4
	// releaseTimeout is how long a failed sync tries to release its lease. Otherwise the next sync
	// would have to wait for the lease to expire.
	releaseTimeout = 2 * time.Second
)

// checkCommit returns the commit that the source was last synced from, and fails if the folder is
// behind that commit. It consults Git's history, because the server can compare only commit times.
func (m mirror) checkCommit(ctx context.Context, c *client.Client, scan *folder.Folder, req memory.NewSync) (memory.Commit, error) {
	synced, err := c.GetLastSync(ctx, m.agent, req.Source)
	last := synced.Commit
	if err = cmp.Or(err, req.Commit.CheckNotOlder(last)); err != nil || last.ID == "" || last.ID == req.Commit.ID {
		return last, err
	}
	if scan.MissedCommit(last.ID, last.Time.Std()) {
		return last, fault.New(fault.KindConflict, memory.CodeOlderCommit,
			"nothing was synced, because this folder is at commit %s, which does not include %s, from which its source has been synced", req.Commit, last)
	}
	return last, nil
}

// withLease runs work while holding the lease that keeps other syncs out (the manual's "turn").
// work gets the sync's id for its imports. A dry run takes no lease, so it needs no write access.
func (m mirror) withLease(ctx context.Context, c *client.Client, req memory.NewSync, work func(syncID string) error) error {
	if m.dryRun {
		return work("")
	}
	lease, err := c.BeginSync(ctx, m.agent, req)
	if err != nil {
		return err
	}
	renewCtx, stopRenewing := context.WithCancel(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() { m.renewLease(renewCtx, c, lease.ID) })
	err = work(lease.ID)
	stopRenewing()
	renewing.Wait()

	if err != nil {
		ctx, c = context.WithoutCancel(ctx), c.WithTimeout(releaseTimeout)
	}
	return cmp.Or(err, c.EndSync(ctx, m.agent, lease.ID))
}

// renewLease sends empty imports, so that the lease does not expire while files are read or a large
// import is on its way.
func (m mirror) renewLease(ctx context.Context, c *client.Client, syncID string) {
	for sleep(ctx, renewInterval) == nil {
		// If the lease is lost, the next import or EndSync reports it.
		_, _ = c.ImportDocuments(ctx, m.agent, memory.Batch{SyncID: syncID})
	}
}

// retrySync repeats attempt while another sync holds the lease, or the lease expires midway. The
// report covers all the attempts. On failure it prints the documents that were already deleted,
// because no later sync would report them.
func (inv *invocation) retrySync(ctx context.Context, attempt func() (syncReport, error)) (report syncReport, err error) {
	defer func() {
		if err != nil {
			for _, path := range report.Deleted {
				inv.logf("Deleted %s", path)
			}
		}
	}()
	for logged := false; ; logged = true {
		started, earlier := time.Now(), report
		report, err = attempt()
		report.merge(earlier)
		if !client.HasCode(err, memory.CodeSyncRunning) && !client.HasCode(err, memory.CodeSyncExpired) {
			return report, err
		}
		if !logged {
			inv.logf("Waiting for a turn: %v.", err)
		}
		// Sleep about as long as the attempt took, so that rescanning a large folder does not use a
		// whole core.
		if err := sleep(ctx, min(max(leasePollInterval, time.Since(started)), retryInterval)); err != nil {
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
