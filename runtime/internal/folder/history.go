package folder

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/filesystem"
)

// MissedCommit reports whether the folder's clone has made commits of its own on top of
// something older than the given commit, which it has never had checked out.
//
// A history that was rewritten on purpose has not missed it: the clone that rewrote it had
// the commit, and any other got something newer from its remote. Nor has a clone that cannot
// tell, being shallow, detached as in CI, without a remote, or in a format that go-git does not read.
func (f *Folder) MissedCommit(id string, committed time.Time) bool {
	storage := f.repo.storage()
	checkedOut, err := storage.Reference(plumbing.HEAD)
	if err != nil || checkedOut.Type() != plumbing.SymbolicReference || exists(filepath.Join(f.repo.commonDir, "shallow")) {
		return false
	}
	head, remotes := plumbing.NewHash(f.Head), remoteBranches(storage)
	if len(remotes) == 0 || storage.HasEncodedObject(head) != nil {
		return false
	}

	published := map[plumbing.Hash]bool{}
	for commit := range history(storage, committed, remotes...) {
		published[commit] = true
	}
	for commit := range history(storage, committed, head) {
		if published[commit] {
			return false
		}
	}

	wanted := plumbing.NewHash(id)
	if storage.HasEncodedObject(wanted) == nil {
		for commit := range history(storage, time.Time{}, append(f.repo.formerHeads(), head)...) {
			if commit == wanted {
				return false
			}
		}
	}
	return true
}

// history yields the given commits and their ancestors, nearest first, and goes no further back than since.
func history(storage *filesystem.Storage, since time.Time, from ...plumbing.Hash) iter.Seq[plumbing.Hash] {
	return func(yield func(plumbing.Hash) bool) {
		seen := map[plumbing.Hash]bool{}
		for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
			if seen[queue[0]] {
				continue
			}
			seen[queue[0]] = true
			commit, err := object.GetCommit(storage, queue[0])
			if err != nil || commit.Committer.When.Before(since) { // a former head may have been pruned
				continue
			}
			if !yield(commit.Hash) {
				return
			}
			queue = append(queue, commit.ParentHashes...)
		}
	}
}

func remoteBranches(storage *filesystem.Storage) (tips []plumbing.Hash) {
	references, err := storage.IterReferences()
	if err != nil {
		return nil
	}
	defer references.Close()
	for reference, err := references.Next(); err == nil; reference, err = references.Next() {
		if reference.Name().IsRemote() && reference.Type() == plumbing.HashReference {
			tips = append(tips, reference.Hash())
		}
	}
	return tips
}

// formerHeads returns what the work tree has had checked out, as far as its reflog goes.
func (r *repository) formerHeads() (heads []plumbing.Hash) {
	reflog, _ := os.ReadFile(filepath.Join(r.gitDir, "logs", "HEAD")) // it may be turned off
	for line := range strings.Lines(string(reflog)) {                 // OLD NEW WHO WHEN WHY
		if fields := strings.Fields(line); len(fields) > 1 {
			heads = append(heads, plumbing.NewHash(fields[0]), plumbing.NewHash(fields[1]))
		}
	}
	return heads
}
