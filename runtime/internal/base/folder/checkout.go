package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
)

// CheckoutGaps finds content that Git tracks but the work tree lacks, although nobody deleted it. missing lists
// the paths that are not checked out. behind lists the submodules that a pull did not update. Scan does not do
// this, because it requires reading Git's whole index.
func (f *Folder) CheckoutGaps(ctx context.Context) (missing []LeftOut, behind []string, err error) {
	for _, repo := range f.workTrees {
		entries, err := repo.optionalEntries(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot tell which files of %s are checked out, which in this repository takes git on the PATH: %w", repo.top, err)
		}
		for _, entry := range entries {
			name, err := filepath.Rel(f.dir, filepath.Join(repo.top, entry.path))
			if err != nil || !filepath.IsLocal(name) || name == "." {
				continue
			}
			name = filepath.ToSlash(name)
			// The index is sorted, so the entries of a missing subfolder are adjacent. Report it once.
			if last := len(missing) - 1; last >= 0 && strings.HasSuffix(missing[last].Path, "/") && strings.HasPrefix(name, missing[last].Path) {
				continue
			}
			switch absent, top := f.firstAbsent(name), filepath.Join(f.dir, name); {
			case entry.sparse && absent != "":
				missing = append(missing, LeftOut{Path: absent, Reason: "outside the sparse checkout"})
			case entry.submodule && !exists(filepath.Join(top, ".git")):
				missing = append(missing, LeftOut{Path: name + "/", Reason: "a submodule that is not checked out"})
			case entry.submodule && f.isBehind(top, entry.hash):
				behind = append(behind, name)
			}
		}
	}
	return missing, behind, nil
}

// isBehind reports whether the submodule at top lacks the pinned commit. It is false for a
// submodule that Scan did not enter, such as a hidden or ignored one.
func (f *Folder) isBehind(top string, pinned plumbing.Hash) bool {
	return slices.ContainsFunc(f.workTrees, func(r *repository) bool { return r.top == top && r.isBehind(pinned) })
}

// firstAbsent returns the shortest prefix of a path that does not exist on disk, or "" if the path
// exists. If that prefix is a parent folder, it ends in a slash.
func (f *Folder) firstAbsent(name string) (absent string) {
	for suffix := ""; name != "."; name, suffix = path.Dir(name), "/" {
		if _, err := os.Lstat(filepath.Join(f.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		absent = name + suffix
	}
	return absent
}

// An optionalEntry is a tracked path that may not be checked out: a sparse entry or a submodule.
type optionalEntry struct {
	path              string
	hash              plumbing.Hash
	sparse, submodule bool
}

func (r *repository) optionalEntries(ctx context.Context) (entries []optionalEntry, err error) {
	add := func(name string, hash plumbing.Hash, sparse, submodule bool) {
		if sparse || submodule {
			entries = append(entries, optionalEntry{name, hash, sparse, submodule})
		}
	}
	// go-git cannot read a sparse index, a split index or a SHA-256 index. For those, run git.
	if index, err := r.storage().Index(); err == nil {
		for _, entry := range index.Entries {
			add(entry.Name, entry.Hash, entry.SkipWorktree, entry.Mode == filemode.Submodule)
		}
		return entries, nil
	}
	listing, err := r.git(ctx, "ls-files", "-t", "--stage", "-z")
	if err != nil && (exists(filepath.Join(r.top, ".gitmodules")) || exists(filepath.Join(r.gitDir, "info", "sparse-checkout"))) {
		return nil, err
	}
	for line := range strings.SplitSeq(listing, "\x00") { // TAG MODE HASH STAGE\tPATH
		before, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(before); len(fields) > 2 {
			add(name, plumbing.NewHash(fields[2]), fields[0] == "S", fields[1] == "160000")
		}
	}
	return entries, nil
}
