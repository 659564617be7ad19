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
	// restFactor keeps the scans of a large folder to a twentieth of one core.
	restFactor = 20
)

func (in *invocation) sync(s *shelf) *cobra.Command {
	var m mirror
	var watch bool
	cmd := in.verb("sync DIR", "Make memory match a folder of text files", func(ctx context.Context, c *client.Client, args []string) (err error) {
		m.shelf, m.dir = *s, args[0]
		if m.prefix, err = parsePrefix(m.prefix); err != nil {
			return err
		}
		job := &syncJob{in: in, client: c, mirror: m}
		report, err := job.syncIfChanged(ctx)
		switch {
		case err != nil:
			return err
		case watch:
			in.say("Watching %s. Press Ctrl-C to stop.", m.dir)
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

func parsePrefix(typed string) (string, error) {
	if typed = strings.Trim(typed, "/"); typed == "" {
		return "", nil
	}
	prefix, err := memory.ParsePath(typed)
	if err != nil {
		return "", fmt.Errorf("--prefix: %w", err)
	}
	return prefix + "/", nil
}

// A syncJob runs a mirror, once or again and again, and reports to the user.
type syncJob struct {
	in     *invocation
	client *client.Client
	mirror

	synced   *folder.Folder  // the scan that memory last matched
	scanTime time.Duration   // of the latest scan
	said     map[string]bool // the last pass's notices, which the next does not repeat
}

func (j *syncJob) syncIfChanged(ctx context.Context) (syncReport, error) {
	before := j.synced
	report, err := j.in.awaitTurn(ctx, func() (syncReport, error) { return j.attempt(ctx) })
	if client.HasCode(err, memory.CodeOlderCommit) {
		err = fmt.Errorf("%w; pull first, or go back to this commit with `dewee memory sync --force`", err)
	}
	if err != nil || j.synced == before {
		return report, err
	}
	j.tell(report.notices())
	return report, j.in.print(report, report.summary())
}

// attempt scans anew each time, since the folder may change during a wait for the turn.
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
	j.synced = nil // a pass that fails midway leaves memory matching no scan
	step, done := j.in.progress("Syncing", len(scan.Files))
	report, err := j.run(ctx, j.client, scan, step)
	done()
	if err == nil {
		j.synced = scan
	}
	return report, err
}

// watch syncs each change until ctx ends, and outlasts a server or a folder
// that goes away. It scans rather than subscribes, which works on any mount,
// with any number of files and however an editor saves.
func (j *syncJob) watch(ctx context.Context) {
	var failure string
	for {
		rest := max(watchInterval, restFactor*j.scanTime)
		if failure != "" {
			rest = max(rest, retryInterval)
		}
		if sleep(ctx, rest) != nil {
			return
		}
		if _, err := j.syncIfChanged(ctx); err == nil {
			failure = ""
		} else if ctx.Err() == nil && err.Error() != failure {
			failure = err.Error()
			j.in.say("dewee: %s; will keep trying", failure)
		}
	}
}

func (j *syncJob) tell(notices []string) {
	said := make(map[string]bool, len(notices))
	for _, notice := range notices {
		if said[notice] = true; !j.said[notice] {
			j.in.say("%s", notice)
		}
	}
	j.said = said
}
