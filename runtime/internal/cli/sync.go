package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/cli/client"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/memory"
)

const (
	watchInterval = 500 * time.Millisecond
	retryInterval = 3 * time.Second
	// idleFactor is how much longer a watch sleeps than it scans, which limits it to 5% of one core.
	idleFactor = 20
)

func (inv *invocation) sync(target *memoryTarget) *cobra.Command {
	var m mirror
	var watch bool
	cmd := inv.apiCommand("sync DIR", "Make memory match a folder of text files", func(ctx context.Context, c *client.Client, args []string) (err error) {
		m.memoryTarget, m.dir = *target, args[0]
		if m.prefix, err = parsePrefix(m.prefix); err != nil {
			return err
		}
		job := &syncJob{inv: inv, client: c, mirror: m}
		report, err := job.syncIfChanged(ctx)
		switch {
		case err != nil:
			return err
		case watch:
			inv.logf("Watching %s. Press Ctrl-C to stop.", m.dir)
			job.watch(ctx)
		case len(report.Conflicts) > 0 && m.overwrite:
			return fault.Conflict("documents were changed during the sync, and stay as they are; look at them, and sync again to take them over")
		case len(report.Conflicts) > 0:
			return fault.Conflict("the folder differs from documents that are not its own; use another --prefix, or --overwrite to take them over")
		}
		return nil
	})
	flags := cmd.Flags()
	flags.StringVar(&m.prefix, "prefix", "", "the `folder` in memory to put the documents in")
	flags.StringVar(&m.source, "source", "", "the `label` that marks this folder's documents (default its Git remote, or its machine and path)")
	flags.BoolVar(&m.overwrite, "overwrite", false, "take over documents that a person or another source put at the same paths")
	flags.BoolVar(&m.force, "force", false, "sync even if the source has been synced from a Git commit that this folder is behind")
	flags.BoolVar(&m.dryRun, "dry-run", false, "list what would change, and change nothing")
	flags.BoolVar(&watch, "watch", false, "keep running, and sync each change")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "watch")
	return cmd
}

func parsePrefix(raw string) (string, error) {
	if raw = strings.Trim(raw, "/"); raw == "" {
		return "", nil
	}
	prefix, err := memory.ParsePath(raw)
	if err != nil {
		return "", fmt.Errorf("--prefix: %w", err)
	}
	return prefix + "/", nil
}

// A syncJob runs a mirror, once or repeatedly, and reports to the user.
type syncJob struct {
	inv    *invocation
	client *client.Client
	mirror

	synced   *folder.Folder  // the scan that memory last matched
	scanTime time.Duration   // how long the latest scan took
	printed  map[string]bool // the last run's notices, which the next run does not repeat
}

func (j *syncJob) syncIfChanged(ctx context.Context) (syncReport, error) {
	before := j.synced
	report, err := j.inv.retrySync(ctx, func() (syncReport, error) { return j.attempt(ctx) })
	if client.HasCode(err, memory.CodeOlderCommit) {
		err = fmt.Errorf("%w; pull first, or go back to this commit with `dewee memory sync --force`", err)
	}
	if err != nil || j.synced == before {
		return report, err
	}
	j.printNotices(report.notices())
	return report, j.inv.print(report, report.summary())
}

// attempt scans the folder, and syncs it if it has changed. Every attempt scans again, because the
// folder may change while the job waits for the lease.
func (j *syncJob) attempt(ctx context.Context) (syncReport, error) {
	started := time.Now()
	scan, err := folder.Scan(j.dir)
	j.scanTime = time.Since(started)
	if err != nil {
		return syncReport{}, err
	}
	if j.synced != nil && scan.Head == j.synced.Head && slices.Equal(scan.Files, j.synced.Files) && slices.Equal(scan.LeftOut, j.synced.LeftOut) {
		return syncReport{}, nil
	}
	j.synced = nil // if the run fails midway, memory matches no scan
	step, done := j.inv.progress("Syncing", len(scan.Files))
	report, err := j.run(ctx, j.client, scan, step)
	done()
	if err == nil {
		j.synced = scan
	}
	return report, err
}

// watch syncs each change until ctx ends. It keeps trying if the server or the folder goes away. It
// polls instead of using file notifications, because polling works on any mount, with any number of
// files, and however an editor saves.
func (j *syncJob) watch(ctx context.Context) {
	var failure string
	for {
		idle := max(watchInterval, idleFactor*j.scanTime)
		if failure != "" {
			idle = max(idle, retryInterval)
		}
		if sleep(ctx, idle) != nil {
			return
		}
		if _, err := j.syncIfChanged(ctx); err == nil {
			failure = ""
		} else if ctx.Err() == nil && err.Error() != failure {
			failure = err.Error()
			j.inv.logf("dewee: %s; will keep trying", failure)
		}
	}
}

func (j *syncJob) printNotices(notices []string) {
	printed := make(map[string]bool, len(notices))
	for _, notice := range notices {
		if printed[notice] = true; !j.printed[notice] {
			j.inv.logf("%s", notice)
		}
	}
	j.printed = printed
}
