package syncs

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAnEditDuringASyncStays(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, served, func(t *testing.T, in *harness.Instance) {
		before := map[string]string{"changed.md": "old", "claimed.md": "old", "gone.md": "old", "removed.md": "old", "rest.md": "old"}
		dir := testenv.WriteFiles(t, t.TempDir(), before)
		dewee(t, in, 0, "sync", dir)
		assert.NoError(t, os.Remove(filepath.Join(dir, "gone.md")))
		testenv.WriteFiles(t, dir, map[string]string{"changed.md": "file", "claimed.md": "file", "new.md": "file", "agreed.md": "file", "removed.md": "file", "rest.md": "file"})

		running, release := launchHeld(t, in, 1, dir)
		edits := map[string]string{"changed.md": "typed", "new.md": "typed", "gone.md": "typed", "claimed.md": "old", "agreed.md": "file"}
		for path, content := range edits {
			put(in, path, content)
		}
		dewee(t, in, 0, "delete", "removed.md")
		release()

		assert.Equal(t, "exit code", running.Wait(), 6)
		assert.Contains(t, running.Logs(), "Left out changed.md", "Left out new.md", "Left out gone.md", "Left out claimed.md", "Left out removed.md",
			"0 added, 1 updated, 0 deleted, 1 unchanged, 5 left out")
		for path, content := range edits {
			assert.Equal(t, path, stored(in, path), document{Content: content})
		}
		assert.Equal(t, "the rest", stored(in, "rest.md").Content, "file")
		in.Operator().Get(harness.DocumentPath("default", "removed.md")).Want(http.StatusNotFound)
	})
}

func TestOverwritingSparesAnEditThatTheSyncDidNotSee(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, served)
	put(in, "a.md", "seen")
	running, release := launchHeld(t, in, 1, testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.md": "file"}), "--overwrite")
	put(in, "a.md", "not seen")
	release()
	assert.Equal(t, "exit code", running.Wait(), 6)
	assert.Lacks(t, running.Logs(), "Taking over")
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "not seen")
}

func TestTwoSourcesWithTheSamePathsRunInTurn(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, served, func(t *testing.T, in *harness.Instance) {
		first, release := launchHeld(t, in, 2, twoBatches(t, "first"), "--source", "first")
		second := launch(t, in, in.URL, twoBatches(t, "second"), "--source", "second")
		awaitWaitingOrDone(t, second)
		release()
		assert.Equal(t, "the first's exit code", first.Wait(), 0)
		assert.Equal(t, "the second's exit code", second.Wait(), 6)
		assert.Contains(t, second.Logs(), "0 added, 0 updated, 0 deleted, 0 unchanged, 1010 left out")
		assert.Equal(t, "the last file", stored(in, "1009.md"), document{"first", "first"})
	})
}

func TestTwoSyncsOfOneSourceLeaveNoMix(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, served, func(t *testing.T, in *harness.Instance) {
		first, release := launchHeld(t, in, 2, testenv.WriteFiles(t, twoBatches(t, "first"), map[string]string{"only.md": "first"}), "--source", "wiki")
		second := launch(t, in, in.URL, twoBatches(t, "second"), "--source", "wiki")
		awaitWaitingOrDone(t, second)
		release()
		assert.Equal(t, "exit codes", [2]int{first.Wait(), second.Wait()}, [2]int{})
		assert.Equal(t, "the first and last files", stored(in, "0000.md").Content+" "+stored(in, "1009.md").Content, "second second")
		in.Operator().Get(harness.DocumentPath("default", "only.md")).Want(http.StatusNotFound)
	})
}

func TestAKilledSyncDoesNotHoldUpTheNext(t *testing.T) {
	t.Parallel()
	in, dir := harness.Start(t, served), testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.md": "a"})
	killed, _ := launchHeld(t, in, 1, dir)
	killed.Kill()
	assert.Contains(t, dewee(t, in, 0, "sync", dir), "1 added")
}

func TestAnInterruptedSyncGivesUpItsTurn(t *testing.T) {
	t.Parallel()
	in, dir := harness.Start(t, served), testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.md": "a"})
	interrupted, _ := launchHeld(t, in, 1, dir)
	interrupted.Signal(os.Interrupt)
	assert.Equal(t, "exit code", interrupted.Wait(), 130)
	assert.Lacks(t, dewee(t, in, 0, "sync", dir), "Waiting")
}

// A laptop goes to sleep in the middle of a sync, and wakes after a newer commit has been synced.
func TestASyncThatLostItsTurnWritesNothingMore(t *testing.T) {
	t.Parallel()
	in, newer := harness.Start(t, served), newRepository(t)
	commit(t, newer, 1, map[string]string{"a.md": "old", "dropped.md": "old"})
	older := clone(t, newer)
	git(t, newer, nil, "rm", "dropped.md")
	commit(t, newer, 2, map[string]string{"a.md": "new"})

	asleep, release := launchHeld(t, in, 1, older)
	asleep.Signal(syscall.SIGSTOP)
	dewee(t, in, 0, "sync", newer)
	asleep.Signal(syscall.SIGCONT)
	release()
	assert.Equal(t, "exit code", asleep.Wait(), 6)
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "new")
	in.Operator().Get(harness.DocumentPath("default", "dropped.md")).Want(http.StatusNotFound)
}

func TestAnImportWithAFailedPreconditionStoresNothing(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, served)
	const route = "/v1/agents/default/memory/import"
	in.Operator().Post(route, object{"documents": []object{{"path": "a.md", "content": "one", "source": "wiki"}}}).OK()
	other := object{"path": "b.md", "content": "b"}
	for _, batch := range []object{
		{"documents": []object{other, {"path": "a.md", "content": "two", "expected_version": 0}}},
		{"documents": []object{other, {"path": "a.md", "content": "two", "expected_version": 1, "expected_source": ""}}},
		{"documents": []object{other}, "deletions": []object{{"path": "a.md", "source": "wiki", "expected_version": 2}}},
		{"documents": []object{other}, "sync_id": "ended"},
	} {
		in.Operator().Post(route, batch).Want(http.StatusConflict)
	}
	assert.Lacks(t, dewee(t, in, 0, "list"), "b.md")
	in.Operator().Post(route, object{"documents": []object{{"path": "a.md", "content": "two", "expected_version": 1, "expected_source": "wiki"}}}).OK()
	assert.Contains(t, dewee(t, in, 6, "put", "a.md", filepath.Join(harness.Root(), "README.md"), "--expected-version", "1"), "version 2")
	assert.Equal(t, "a.md", stored(in, "a.md").Content, "two")
}
