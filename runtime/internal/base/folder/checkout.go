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

// CheckoutGaps finds where the folder lacks what Git tracks in it, although nobody has deleted that: what
// is not on the disk, and submodules that a pull has left behind. A scan does not, since this reads the whole index.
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
			// The index is sorted, so all that is in a missing subfolder comes together.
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

// isBehind counts only a submodule that the scan went into, and so none that is hidden or ignored.
func (f *Folder) isBehind(top string, named plumbing.Hash) bool {
	return slices.ContainsFunc(f.workTrees, func(r *repository) bool { return r.top == top && r.isBehind(named) })
}

// firstAbsent returns the outermost part of a path that is not on the disk, if any.
// A folder above the path ends in a slash.
func (f *Folder) firstAbsent(name string) (absent string) {
	for suffix := ""; name != "."; name, suffix = path.Dir(name), "/" {
		if _, err := os.Lstat(filepath.Join(f.dir, name)); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		absent = name + suffix
	}
	return absent
}

// An optionalEntry is a tracked path that a work tree need not have.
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
	// go-git reads neither a sparse index nor a split one, nor that of a SHA-256 repository.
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
