package folder

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func scan(t *testing.T, dir string) (f *Folder, paths []string) {
	t.Helper()
	f, err := Scan(dir)
	assert.NoError(t, err)
	for _, file := range f.Files {
		paths = append(paths, file.Path)
	}
	slices.Sort(paths)
	return f, paths
}

func TestEachFileIsReadOrExplained(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()
	testenv.WriteFiles(t, outside, map[string]string{"private.md": "private"})
	testenv.WriteFiles(t, dir, map[string]string{
		"plain.md": "é\nb\n", "bom.md": "\uFEFFé\r\nb\r\n", "utf16.md": "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\r\x00\n\x00",
		".env": "A=1", "prod.env": "A=1", ".hidden/a.md": "a", "node_modules/a.md": "a", "plain.md~": "a",
		"photo.png": "\x89PNG\x00", "latin1.txt": "caf\xe9", "paper.pdf": "%PDF-1.4", "large.md": strings.Repeat("a", 101),
		"server.txt":  "-----BEGIN PRIVATE " + "KEY-----\n" + strings.Repeat("A", 40),
		"config.json": "goclaw_" + strings.Repeat("0", 32),
		".gitignore":  "\uFEFFdrafts/\r\n", "drafts/a.md": "a", "odd/.gitignore/x": "", "odd/a.md": "a",
	})
	assert.NoError(t, os.Symlink(outside, filepath.Join(dir, "out")))
	assert.NoError(t, os.Symlink(".env", filepath.Join(dir, "in.md")))
	assert.NoError(t, os.Symlink("nowhere", filepath.Join(dir, "broken.md")))
	assert.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))

	f, _ := scan(t, dir)
	leftOut, read := f.LeftOut, 0
	for file := range f.Texts(100) {
		if file.LeftOut != nil {
			leftOut = append(leftOut, *file.LeftOut)
		} else if read++; file.Content != "é\nb\n" {
			t.Errorf("%s reads as %q", file.Path, file.Content)
		}
	}
	reasons := map[string]string{
		".env": "secret", "prod.env": "secret", ".hidden/": "hidden", ".gitignore": "hidden", "node_modules/": "packages",
		"plain.md~": "backup", "photo.png": "binary", "latin1.txt": "UTF-8", "paper.pdf": "PDF", "large.md": "limit of 100",
		"server.txt": "private key", "config.json": "API key", "drafts/": ".gitignore", "odd/": ".gitignore is unreadable",
		"out": "leaves the folder", "in.md": "link to .env", "broken.md": "broken", "pipe": "regular",
	}
	if read != 3 || len(leftOut) != len(reasons) {
		t.Errorf("read %d files and left out %v", read, leftOut)
	}
	for _, entry := range leftOut {
		if want, ok := reasons[entry.Path]; !ok || !strings.Contains(entry.Reason, want) {
			t.Errorf("%s is left out as %q, want %q", entry.Path, entry.Reason, want)
		}
	}
}

func TestManyFilesAreReadEachOnceAndInOrder(t *testing.T) {
	dir, files := t.TempDir(), map[string]string{}
	for i := range 2*readAhead + 3 {
		files[strconv.Itoa(i)+".md"] = "note " + strconv.Itoa(i)
	}
	testenv.WriteFiles(t, dir, files)
	f, paths := scan(t, dir)
	var read []string
	for file := range f.Texts(100) {
		assert.Equal(t, file.Path, file.Content, files[file.Path])
		read = append(read, file.Path)
	}
	if len(read) != len(files) || !slices.Equal(read, paths) {
		t.Errorf("read %q, want %q", read, paths)
	}
}

func TestIgnoresWhatGitIgnores(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testenv.Missing(t, "Git", "install git")
	}
	dir := t.TempDir()
	git := func(in string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Env = filepath.Join(dir, in), []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		assert.NoError(t, err)
		return string(out)
	}
	git("", "init", "--quiet")
	for _, folder := range []string{"", "docs/", "docs/keep/", "docs/keep/deep/", "build/", "docs/build/"} {
		for _, name := range []string{"a.md", "b.log", "c d.txt", "#e", "keep.log"} {
			testenv.WriteFiles(t, dir, map[string]string{folder + name: "text"})
		}
	}
	for _, rules := range [][2]string{
		{"*.log\n!keep.log", ""}, {"/build\n/a.md", "/b.log"}, {"build/", "!build/"}, {"*.md", "!a.md"},
		{"*\n!*/\n!*.md", ""}, {"*.log\n!keep", ""}, {"*.log\n!docs/", ""}, {"*.log\n!/docs/keep", ""},
		{"docs/**/*.log", ""}, {"**/keep/deep", ""}, {"docs/keep/**\n!docs/keep/a.md", ""}, {"docs/*\n!docs/keep/", ""},
		{"[!a].*", ""}, {"[a-b].*  \n\\#e\n# a.md", ""}, {"c\\ d.txt\n?.md", ""}, {"", "*\n!keep\n!a.md"}, {"**/deep/**", "keep/*.md"},
		{"docs/**/", ""}, {"**/docs/build", ""}, {"*.{md,log}\n[a", ""}, {"/**\n!/a.md\n!docs", ""}, {"**\n!docs", "!*.md"}, {"docs/**.log", ""},
	} {
		testenv.WriteFiles(t, dir, map[string]string{".gitignore": rules[0], "docs/.gitignore": rules[1]})
		for _, from := range []string{"", "docs"} {
			want := strings.FieldsFunc(git(from, "ls-files", "-z", "--others", "--exclude-standard", "--exclude=.gitignore"), func(r rune) bool { return r == 0 })
			slices.Sort(want)
			if _, got := scan(t, filepath.Join(dir, from)); !slices.Equal(got, want) {
				t.Errorf("rules %q from %q:\n got %q\nwant %q", rules, from, got, want)
			}
		}
	}
}

func TestEveryCloneHasTheSameSource(t *testing.T) {
	for _, remote := range []string{
		"git@example.test:Team/wiki.git", "https://example.test/team/wiki", "https://ci:s3cret@example.test/team/wiki.git/", "ssh://git@example.test:2222/team/wiki.git",
	} {
		dir := t.TempDir()
		testenv.WriteFiles(t, dir, map[string]string{".git/config": "[remote \"origin\"]\n\turl = " + remote + "\n", ".gitignore": "mine/", "docs/a.md": "a", "mine/a.md": "a"})
		if f, _ := scan(t, filepath.Join(dir, "docs")); f.Source != "example.test/team/wiki/docs" {
			t.Errorf("%s gives the source %q", remote, f.Source)
		}
		// A folder that Git ignores is not in other clones, so the remote is not its source. Its
		// files are still read when the folder is named directly.
		if f, paths := scan(t, filepath.Join(dir, "mine")); strings.Contains(f.Source, "example.test") || len(paths) != 1 {
			t.Errorf("an ignored folder has the source %q and the files %q", f.Source, paths)
		}
	}
}
