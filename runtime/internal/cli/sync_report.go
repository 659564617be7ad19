package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
)

// A syncReport lists the documents that a sync changed, or that a dry run would change. Paths are
// those in memory, except in LeftOut, which has paths in the folder.
type syncReport struct {
	Source    string           `json:"source"`
	DryRun    bool             `json:"dry_run"`
	Added     []string         `json:"added"`
	Updated   []string         `json:"updated"`
	Deleted   []string         `json:"deleted"`
	Unchanged int              `json:"unchanged"`
	LeftOut   []folder.LeftOut `json:"left_out"`
	// Conflicts and Overwritten are documents that a person or another source had stored.
	Conflicts   []conflict `json:"conflicts"`
	Overwritten []conflict `json:"overwritten"`
	// OtherSources are sources that already own documents at some of this folder's paths. Usually
	// that is this same folder, before it was moved.
	OtherSources []string `json:"other_sources"`
	// Empty is set if the folder held no text, and so nothing was deleted.
	Empty bool `json:"empty"`
	// CommitUnknown is set if the folder is in a repository whose commit could not be read.
	CommitUnknown bool `json:"commit_unknown,omitzero"`
}

type conflict struct {
	Path   string `json:"path"`
	Source string `json:"source"` // empty if it was written by hand
	// Meanwhile is set if the document was changed or deleted while the sync ran.
	Meanwhile bool `json:"meanwhile,omitzero"`
}

// merge adds the changes that an earlier attempt made. This attempt counted those documents as
// unchanged, or did not see them.
func (r *syncReport) merge(earlier syncReport) {
	listed := map[string]bool{}
	for _, path := range slices.Concat(r.Added, r.Updated, r.Deleted) {
		listed[path] = true
	}
	for _, c := range r.Conflicts {
		listed[c.Path] = true
	}
	unlisted := func(paths []string) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return listed[path] })
	}
	added, updated := unlisted(earlier.Added), unlisted(earlier.Updated)
	r.Added, r.Updated = append(added, r.Added...), append(updated, r.Updated...)
	r.Unchanged = max(0, r.Unchanged-len(added)-len(updated))
	r.Deleted = append(unlisted(earlier.Deleted), r.Deleted...)
	r.Overwritten = append(earlier.Overwritten, r.Overwritten...)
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

// summary formats the totals. It also lists each deletion or, in a dry run, each change.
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
