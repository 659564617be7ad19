package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/memory"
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
	cmd := in.verb("sync DIR", "Make memory match a folder of text files", func(ctx context.Context, c *client, args []string) (err error) {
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
	flags.BoolVar(&m.force, "force", false, "sync even if the source has been synced from a newer Git commit")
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
	client *client
	mirror

	synced   *folder.Folder  // the scan that memory last matched
	scanTime time.Duration   // of the latest scan
	said     map[string]bool // the last pass's notices, which the next does not repeat
}

func (j *syncJob) syncIfChanged(ctx context.Context) (syncReport, error) {
	report, err := j.in.awaitTurn(ctx, func() (syncReport, error) { return j.attempt(ctx) })
	if hasCode(err, memory.CodeOlderCommit) {
		err = fmt.Errorf("%w; pull first, or go back to this commit with `dewee memory sync --force`", err)
	}
	return report, err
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
	if err != nil {
		return report, err
	}
	j.synced = scan
	j.tell(report.notices())
	return report, j.in.print(report, report.summary())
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

func (r syncReport) notices() (lines []string) {
	for _, entry := range r.LeftOut {
		lines = append(lines, "Left out "+entry.Path+": "+entry.Reason)
	}
	for _, c := range r.Conflicts {
		reason := "memory has a different document there, from "
		if c.Meanwhile {
			reason = "it was changed in memory during this sync, by "
		}
		lines = append(lines, "Left out "+c.Path+": "+reason+c.author())
	}
	for _, c := range r.Overwritten {
		lines = append(lines, "Taking over "+c.Path+" from "+c.author())
	}
	for _, source := range r.OtherSources {
		lines = append(lines, "Some of these files were synced from "+source+", so this sync neither updates nor deletes them. "+
			"If that was this folder, sync it with --source "+shellescape.Quote(source))
	}
	if r.CommitUnknown {
		lines = append(lines, "The repository has no commit that can be read, so the folder's age was not checked.")
	}
	if r.Empty {
		lines = append(lines, "The folder has no text to sync, so nothing was deleted.")
	}
	return lines
}

func (c conflict) author() string { return cmp.Or(c.Source, "a person or an API call") }

// summary names every deletion, and in a dry run every change.
func (r syncReport) summary() string {
	var text strings.Builder
	list := func(verb string, paths []string) {
		for _, path := range paths {
			fmt.Fprintln(&text, verb, path)
		}
	}
	if r.DryRun {
		list("Would add", r.Added)
		list("Would update", r.Updated)
		list("Would delete", r.Deleted)
		text.WriteString("Dry run: ")
	} else {
		list("Deleted", r.Deleted)
	}
	fmt.Fprintf(&text, "%d added, %d updated, %d deleted, %d unchanged, %d left out.\n",
		len(r.Added), len(r.Updated), len(r.Deleted), r.Unchanged, len(r.LeftOut)+len(r.Conflicts))
	return text.String()
}
