package syncs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func submodule(t *testing.T, dir string, args ...string) {
	git(t, dir, nil, append([]string{"-c", "protocol.file.allow=always", "submodule"}, args...)...)
}

func TestASubmoduleThatAPullHasLeftBehindIsRefused(t *testing.T) {
	t.Parallel()
	in, wiki, handbook := harness.Start(t, served), newRepository(t), newRepository(t)
	commit(t, handbook, 1, map[string]string{"leave.md": "old"})
	submodule(t, wiki, "add", handbook, "handbook")
	commit(t, wiki, 1, map[string]string{"a.md": "a"})
	laptop := clone(t, wiki)
	submodule(t, laptop, "update", "--init")

	commit(t, handbook, 2, map[string]string{"leave.md": "new", "pay.md": "pay"})
	submodule(t, wiki, "update", "--remote")
	commit(t, wiki, 2, nil)
	dewee(t, in, 0, "sync", wiki)

	fetch(t, laptop, wiki)
	git(t, laptop, nil, "rebase")
	assert.Contains(t, dewee(t, in, 6, "sync", laptop), "handbook", "git submodule update")
	assert.Contains(t, dewee(t, in, 0, "sync", laptop, "--dry-run", "--force"), "Would delete handbook/pay.md")
	submodule(t, laptop, "update")
	assert.Contains(t, dewee(t, in, 0, "sync", laptop), "0 added, 0 updated, 0 deleted")

	commit(t, filepath.Join(laptop, "handbook"), 3, map[string]string{"pay.md": "more"})
	assert.Contains(t, dewee(t, in, 0, "sync", laptop), "1 updated")
}

func TestASubmoduleThatIsNotCheckedOutKeepsItsDocuments(t *testing.T) {
	t.Parallel()
	in, wiki, handbook, legal := harness.Start(t, served), newRepository(t), newRepository(t), newRepository(t)
	commit(t, legal, 1, map[string]string{"terms.md": "terms"})
	submodule(t, handbook, "add", legal, "legal")
	commit(t, handbook, 1, map[string]string{"leave.md": "leave"})
	submodule(t, wiki, "add", handbook, "docs/handbook")
	submodule(t, wiki, "update", "--init", "--recursive")
	commit(t, wiki, 1, map[string]string{"docs/a.md": "a", "docs/gone.md": "gone"})
	assert.Contains(t, dewee(t, in, 0, "sync", filepath.Join(wiki, "docs")), "4 added")

	plain := clone(t, wiki)
	docs := filepath.Join(plain, "docs")
	assert.NoError(t, os.Remove(filepath.Join(docs, "gone.md")))
	assert.Contains(t, dewee(t, in, 0, "sync", docs), "Left out handbook/: a submodule that is not checked out", "Deleted gone.md", "1 deleted")
	submodule(t, plain, "update", "--init")
	assert.Contains(t, dewee(t, in, 0, "sync", docs), "Left out handbook/legal/: a submodule", "0 added, 0 updated, 0 deleted")

	git(t, plain, nil, "rm", "docs/handbook")
	assert.Contains(t, dewee(t, in, 0, "sync", docs), "Deleted handbook/leave.md", "Deleted handbook/legal/terms.md")
}

func TestWhatIsOutsideASparseCheckoutKeepsItsDocuments(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, served)
	for name, c := range map[string]struct {
		format   string
		commands [][]string
		needsGit bool
	}{
		"cone":         {"sha1", [][]string{{"sparse-checkout", "set", "ops"}}, false},
		"patterns":     {"sha1", [][]string{{"sparse-checkout", "set", "--no-cone", "/ops/"}}, false},
		"sparse index": {"sha1", [][]string{{"sparse-checkout", "set", "--sparse-index", "ops"}}, true},
		"split index":  {"sha1", [][]string{{"sparse-checkout", "set", "ops"}, {"update-index", "--split-index"}}, true},
		"SHA-256":      {"sha256", [][]string{{"sparse-checkout", "set", "ops"}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			git(t, dir, nil, "init", "--object-format", c.format)
			commit(t, dir, 1, map[string]string{"top.md": "x", "ops/a.md": "x", "ops/gone.md": "x", "sales/b.md": "x", "sales/emea/c.md": "x"})
			sync := in.CLI("memory", "sync", dir, "--prefix", name)
			sync.MustRun(t)
			for _, command := range c.commands {
				git(t, dir, nil, command...)
			}
			assert.NoError(t, os.Remove(filepath.Join(dir, "ops", "gone.md")))

			if c.needsGit {
				sync.Env["PATH"] = t.TempDir()
				assert.Contains(t, sync.Run(t).Stderr, "git on the PATH")
				sync.Env["PATH"] = os.Getenv("PATH")
			}
			said := sync.Run(t)
			assert.Contains(t, said.Stderr, "Left out sales/: outside the sparse checkout")
			assert.Lacks(t, said.Stderr, "sales/b.md", "emea")
			assert.Contains(t, said.Stdout, "Deleted "+name+"/ops/gone.md", " 1 deleted")
		})
	}
}
