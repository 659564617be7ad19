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

// MissedCommit reports whether the checked-out branch is built on history older than the given commit, and has
// never contained that commit. This happens when a user commits without pulling first.
//
// A deliberate history rewrite does not count. In the clone that rewrote it, the branch's reflog still leads to
// the commit. In a clone that has pulled the rewrite, the branch has a remote commit that is at least as new.
// The result is also false if the clone cannot tell: it is shallow, has a detached HEAD as in CI, has no remote
// branches, or has a format that go-git cannot read.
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

	return !isReachable(storage, plumbing.NewHash(id), append(f.repo.formerTips(checkedOut.Target()), head)...)
}

// isBehind reports whether a submodule lacks the commit that its parent repository pins. It is
// false if go-git cannot read the submodule.
func (r *repository) isBehind(pinned plumbing.Hash) bool {
	storage := r.storage()
	head, err := object.GetCommit(storage, plumbing.NewHash(r.head()))
	if err != nil {
		return false
	}
	if r.isShallow() { // the history may end before the pinned commit, so compare dates
		commit, err := object.GetCommit(storage, pinned)
		return err == nil && head.Committer.When.Before(commit.Committer.When)
	}
	return !isReachable(storage, pinned, head.Hash)
}

func (r *repository) isShallow() bool { return exists(filepath.Join(r.commonDir, "shallow")) }

// isReachable reports whether a commit is one of the tips, or an ancestor of one.
func isReachable(storage *filesystem.Storage, wanted plumbing.Hash, tips ...plumbing.Hash) bool {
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

// history yields the given commits and their ancestors, breadth first. It stops at commits older
// than since.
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

// formerTips returns the commits in a branch's reflog. HEAD's reflog is not used, because it also
// lists other branches and aborted rebases.
func (r *repository) formerTips(branch plumbing.ReferenceName) (tips []plumbing.Hash) {
	reflog, _ := os.ReadFile(filepath.Join(r.commonDir, "logs", branch.String())) // the reflog may be off
	for line := range strings.Lines(string(reflog)) {                             // OLD NEW WHO WHEN WHY
		if fields := strings.Fields(line); len(fields) > 1 {
			tips = append(tips, plumbing.NewHash(fields[0]), plumbing.NewHash(fields[1]))
		}
	}
	return tips
}
