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
// something older than the given commit, on a branch that has never had it.
//
// A history that was rewritten on purpose has not missed it: the branch that was rewritten had
// the commit, and any other clone got something newer from its remote. Nor has a clone that cannot
// tell, being shallow, detached as in CI, without a remote, or in a format that go-git does not read.
func (f *Folder) MissedCommit(id string, committed time.Time) bool {
	storage := f.repo.storage()
	checkedOut, err := storage.Reference(plumbing.HEAD)
	if err != nil || checkedOut.Type() != plumbing.SymbolicReference || f.repo.isShallow() {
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

	return !includes(storage, plumbing.NewHash(id), append(f.repo.formerTips(checkedOut.Target()), head)...)
}

// isBehind reports whether a submodule lacks the commit that its parent names. A repository that go-git does not read is not.
func (r *repository) isBehind(named plumbing.Hash) bool {
	storage := r.storage()
	head, err := object.GetCommit(storage, plumbing.NewHash(r.head()))
	if err != nil {
		return false
	}
	if r.isShallow() { // its history may end before that commit
		commit, err := object.GetCommit(storage, named)
		return err == nil && head.Committer.When.Before(commit.Committer.When)
	}
	return !includes(storage, named, head.Hash)
}

func (r *repository) isShallow() bool { return exists(filepath.Join(r.commonDir, "shallow")) }

// includes reports whether a commit is one of the tips, or an ancestor of one.
func includes(storage *filesystem.Storage, wanted plumbing.Hash, tips ...plumbing.Hash) bool {
	if storage.HasEncodedObject(wanted) != nil {
		return false
	}
	for commit := range history(storage, time.Time{}, tips...) {
		if commit == wanted {
			return true
		}
	}
	return false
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
			if err != nil || commit.Committer.When.Before(since) { // a former tip may have been pruned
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

// formerTips returns where a branch has been, as far as its reflog goes. That of HEAD
// would also have other branches, and a rebase that was aborted.
func (r *repository) formerTips(branch plumbing.ReferenceName) (tips []plumbing.Hash) {
	reflog, _ := os.ReadFile(filepath.Join(r.commonDir, "logs", branch.String())) // it may be turned off
	for line := range strings.Lines(string(reflog)) {                             // OLD NEW WHO WHEN WHY
		if fields := strings.Fields(line); len(fields) > 1 {
			tips = append(tips, plumbing.NewHash(fields[0]), plumbing.NewHash(fields[1]))
		}
	}
	return tips
}
