package syncs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAnOlderCloneIsRefused(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, served, func(t *testing.T, in *harness.Instance) {
		newer := newRepository(t)
		oldID := commit(t, newer, 1, map[string]string{"a.md": "old"})
		full, shallow, borrowing := clone(t, newer), clone(t, newer, "--depth=1"), clone(t, newer, "--reference", newer)
		git(t, full, nil, "gc")
		git(t, shallow, nil, "checkout", "--detach")
		newID := commit(t, newer, 2, map[string]string{"a.md": "new", "b.md": "new"})
		dewee(t, in, 0, "sync", newer)

		for _, older := range []string{full, shallow, borrowing} {
			assert.Contains(t, dewee(t, in, 6, "sync", older), oldID, newID, "--force")
		}
		dewee(t, in, 6, "sync", full, "--dry-run")
		dewee(t, in, 6, "sync", full, "--overwrite")
		dewee(t, in, 6, "sync", full, "--watch")
		assert.Contains(t, dewee(t, in, 0, "sync", full, "--dry-run", "--force"), "Would delete b.md")
		assert.Equal(t, "a.md", stored(in, "a.md").Content, "new")

		// Each of these is a source of its own.
		dewee(t, in, 0, "sync", full, "--prefix", "old")
		dewee(t, in, 0, "sync", full, "--user", "ada")

		assert.Contains(t, dewee(t, in, 0, "sync", full, "--force"), "Deleted b.md")
		dewee(t, in, 0, "sync", shallow)
		commit(t, shallow, 1, map[string]string{"a.md": "the same second"})
		assert.Contains(t, dewee(t, in, 0, "sync", shallow), "1 updated")

		dewee(t, in, 0, "sync", newer)
		dewee(t, in, 0, "delete", "--source", "example.test/team/wiki")
		assert.Contains(t, dewee(t, in, 0, "sync", full), "1 added")
	})
}

func TestAWatchedCloneThatFallsBehindUndoesNothing(t *testing.T) {
	t.Parallel()
	in, newer := harness.Start(t, served), newRepository(t)
	commit(t, newer, 1, map[string]string{"a.md": "old"})
	watched := clone(t, newer)
	watcher := launch(t, in, in.URL, watched, "--watch")
	says := func(words string) {
		harness.Eventually(t, "the watcher says "+words, func() bool { return strings.Contains(watcher.Logs(), words) })
	}
	says("Watching")
	newID := commit(t, newer, 2, map[string]string{"a.md": "new"})
	dewee(t, in, 0, "sync", newer)

	testenv.WriteFiles(t, watched, map[string]string{"mine.md": "mine"})
	says(newID)
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "new")
	git(t, watched, nil, "pull", newer)
	says("1 added, 0 updated, 0 deleted, 1 unchanged")
}

func TestAWorktreeIsTheSameSourceAsItsClone(t *testing.T) {
	t.Parallel()
	for name, hasRemote := range map[string]bool{"with a remote": true, "without one": false} {
		t.Run(name, func(t *testing.T) {
			in, main, worktree := harness.Start(t, served), newRepository(t), t.TempDir()
			if !hasRemote {
				git(t, main, nil, "remote", "remove", "origin")
			}
			commit(t, main, 1, map[string]string{"docs/a.md": "one", ".git/info/exclude": "private.md"})
			git(t, main, nil, "worktree", "add", "-b", "edits", worktree)
			dewee(t, in, 0, "sync", filepath.Join(main, "docs"))
			source := stored(in, "a.md").Source

			commit(t, worktree, 2, map[string]string{"docs/a.md": "two", "docs/private.md": "excluded"})
			assert.Contains(t, dewee(t, in, 0, "sync", filepath.Join(worktree, "docs")), "0 added, 1 updated")
			assert.Equal(t, "a.md", stored(in, "a.md"), document{"two", source})
			dewee(t, in, 6, "sync", filepath.Join(main, "docs"))
		})
	}
}

func TestDocumentsLabelledByMachineAndPathFollowTheirFolder(t *testing.T) {
	t.Parallel()
	in, main, worktree := harness.Start(t, served), newRepository(t), assert.Must(filepath.EvalSymlinks(t.TempDir()))
	commit(t, main, 1, map[string]string{"changed.md": "one", "gone.md": "one", "same.md": "one"})
	git(t, main, nil, "worktree", "add", "--detach", worktree)
	machine, _, _ := strings.Cut(strings.ToLower(assert.Must(os.Hostname())), ".")
	dewee(t, in, 0, "sync", worktree, "--prefix", "wiki", "--source", machine+":"+worktree+" as wiki/")

	git(t, worktree, nil, "rm", "gone.md")
	commit(t, worktree, 2, map[string]string{"changed.md": "two"})
	assert.Contains(t, dewee(t, in, 0, "sync", worktree, "--prefix", "wiki"), "0 added, 1 updated, 1 deleted, 1 unchanged")
	for _, path := range []string{"wiki/changed.md", "wiki/same.md"} {
		assert.Equal(t, "the source of "+path, stored(in, path).Source, "example.test/team/wiki as wiki/")
	}
}

func TestAnOlderCommitOfASHA256RepositoryIsRefused(t *testing.T) {
	t.Parallel()
	in, dir := harness.Start(t, served), t.TempDir()
	git(t, dir, nil, "init", "--object-format=sha256")
	sync := in.CLI("memory", "sync", testenv.WriteFiles(t, dir, map[string]string{"a.md": "draft"}))
	sync.Env["PATH"] = os.Getenv("PATH")
	assert.Contains(t, sync.Run(t).Stderr, "no commit")

	oldID, newID := commit(t, dir, 1, map[string]string{"a.md": "old"}), commit(t, dir, 2, map[string]string{"a.md": "new"})
	sync.MustRun(t)
	git(t, dir, nil, "checkout", oldID)
	assert.Contains(t, sync.Run(t).Stderr, oldID, newID)
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "new")
}
