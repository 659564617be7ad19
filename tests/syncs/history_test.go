package syncs

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func fetch(t *testing.T, dir, from string) {
	git(t, dir, nil, "fetch", from, "+refs/heads/*:refs/remotes/origin/*")
}

func TestANewCommitOnAStaleCloneIsRefused(t *testing.T) {
	t.Parallel()
	in, origin := harness.Start(t, served), newRepository(t)
	commit(t, origin, 1, map[string]string{"a.md": "old"})
	stale := clone(t, origin)
	newID := commit(t, origin, 2, map[string]string{"a.md": "new"})
	dewee(t, in, 0, "sync", origin)

	ownID := commit(t, stale, 3, map[string]string{"mine.md": "mine"})
	assert.Contains(t, dewee(t, in, 6, "sync", stale), ownID, newID, "--force")
	dewee(t, in, 6, "sync", stale, "--dry-run")
	assert.Contains(t, dewee(t, in, 0, "sync", stale, "--dry-run", "--force"), "Would update a.md")
	fetch(t, stale, origin)
	dewee(t, in, 6, "sync", stale)
	// Checking out the commit once, as an aborted rebase does, does not make it part of this branch.
	git(t, stale, nil, "checkout", newID)
	git(t, stale, nil, "checkout", "-")
	dewee(t, in, 6, "sync", stale)
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "new")

	git(t, stale, nil, "rebase")
	assert.Contains(t, dewee(t, in, 0, "sync", stale), "1 added, 0 updated")
}

func TestARewrittenHistoryIsSynced(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, served)
	rewrite := func(t *testing.T, dir string) string {
		git(t, dir, nil, "reset", "--hard", "HEAD~")
		commit(t, dir, 3, map[string]string{"a.md": "rewritten"})
		return dir
	}
	// Each case is given a remote whose last commit has been synced, and returns a folder that lacks that commit.
	for name, folder := range map[string]func(t *testing.T, origin string) string{
		"amended here":    func(t *testing.T, origin string) string { return rewrite(t, clone(t, origin)) },
		"cloned after it": func(t *testing.T, origin string) string { return clone(t, rewrite(t, origin)) },
		"a shallow checkout": func(t *testing.T, origin string) string {
			dir := clone(t, origin, "--depth=1", "--branch=first")
			commit(t, dir, 3, map[string]string{"a.md": "rewritten"})
			return dir
		},
		"a detached checkout": func(t *testing.T, origin string) string {
			dir := clone(t, origin, "--single-branch", "--branch=first")
			git(t, dir, nil, "fetch", rewrite(t, origin))
			git(t, dir, nil, "checkout", "FETCH_HEAD")
			return dir
		},
		"built on after it": func(t *testing.T, origin string) string {
			dir := clone(t, rewrite(t, origin))
			commit(t, dir, 4, map[string]string{"b.md": "mine"})
			return dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			origin := newRepository(t)
			commit(t, origin, 1, map[string]string{"a.md": "first"})
			git(t, origin, nil, "branch", "first")
			commit(t, origin, 2, map[string]string{"a.md": "second"})
			dewee(t, in, 0, "sync", origin, "--prefix", name)
			assert.Contains(t, dewee(t, in, 0, "sync", folder(t, origin), "--prefix", name), "1 updated")
		})
	}
}

func TestATurnIsRefusedIfTheCheckedCommitIsNoLongerTheLast(t *testing.T) {
	t.Parallel()
	in, dir := harness.Start(t, served), newRepository(t)
	commit(t, dir, 1, map[string]string{"a.md": "one"})
	dewee(t, in, 0, "sync", dir, "--source", "wiki")
	begin := func(expected string) *harness.Response {
		return in.Operator().Post("/v1/agents/default/memory/syncs", object{
			"source": "wiki", "commit": object{"id": "abc", "time": "2021-01-01T00:00:00Z"}, "expected_commit": expected,
		})
	}
	assert.Contains(t, begin("").Want(http.StatusConflict).Body, "sync_expired")
	begin(git(t, dir, nil, "rev-parse", "HEAD")).OK()
}
