package deploy

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const testVersion = "v0.0.0-test"

// TestRelease commits the working tree to a new repository and builds from a clone of it. A needed
// file that .gitignore hides by mistake therefore fails the test.
func TestRelease(t *testing.T) {
	clone, home := cloneWorkingTree(t), harness.TempDir(t)
	runMake := func(t *testing.T, args ...string) {
		t.Helper()
		harness.Command{Path: tool(t, "make"), Args: args, Dir: clone, Env: assignments(os.Environ()).With(harness.Env{"MAKEFLAGS": ""})}.MustRun(t)
	}

	t.Run("install", func(t *testing.T) {
		runMake(t, "install", "PREFIX="+home+"/my programs")
		runFrom(t, home+"/my programs/bin")
	})

	t.Run("archive", func(t *testing.T) {
		runMake(t, "dist", "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		name := fmt.Sprintf("dewee_%s_%s_%s.tar.gz", testVersion, runtime.GOOS, runtime.GOARCH)
		archive := filepath.Join(clone, "dist", name)
		sum := fmt.Sprintf("%x", sha256.Sum256([]byte(read(t, archive))))
		assert.Equal(t, "checksums.txt", read(t, filepath.Join(clone, "dist/checksums.txt")), sum+"  "+name+"\n")

		folder := t.TempDir()
		harness.Command{Path: tool(t, "tar"), Args: []string{"-xzf", archive}, Dir: folder, Env: harness.Env{"PATH": os.Getenv("PATH")}}.MustRun(t)
		for _, file := range []string{"docs/running/install.md", "packaging/systemd/dewee.service", "packaging/launchd/dewee.plist"} {
			assert.Equal(t, file, read(t, filepath.Join(folder, file)), read(t, inRepository(file)))
		}
		runFrom(t, folder)
		t.Run("in the example CI job", func(t *testing.T) { runExampleJob(t, archive, sum) })
	})
}

func cloneWorkingTree(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	git := func(args ...string) {
		own := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}
		harness.Command{Path: tool(t, "git"), Args: append(own, args...), Dir: dir, Env: harness.Env{"PATH": os.Getenv("PATH"), "HOME": dir}}.MustRun(t)
	}
	origin := filepath.Join(dir, "origin.git")
	git("init", "--bare", origin)
	for _, args := range [][]string{{"add", "--all"}, {"commit", "--message", "Test"}, {"tag", testVersion}} {
		git(append([]string{"-C", harness.Root(), "--git-dir", origin, "--work-tree", harness.Root()}, args...)...)
	}
	git("clone", "file://"+origin, "clone")
	return filepath.Join(dir, "clone")
}

// runFrom runs wantMainJob with the programs in a folder, an empty home and no PATH.
func runFrom(t *testing.T, folder string) {
	t.Helper()
	front := testenv.FreeAddress(t)
	env := harness.Env{"HOME": harness.TempDir(t), "DEWEE_GATEWAY_LISTEN": front, "GOCLAW_MCP_PUBLIC_ENABLED": "1"}
	dewee := func(args ...string) harness.Command {
		return harness.Command{Path: filepath.Join(folder, "dewee"), Args: args, Dir: env["HOME"], Env: env}
	}
	gateway := harness.Command{Path: filepath.Join(folder, "dewee-gateway"), Args: []string{"version"}}
	for _, version := range []string{dewee("version").MustRun(t), gateway.MustRun(t)} {
		if !strings.Contains(version, testVersion) || strings.Contains(version, "dirty") {
			t.Errorf("the version is %s", version)
		}
	}
	up := harness.NewProcess(t, dewee("up"), "http://"+front)
	up.Start()
	wantMainJob(t, up.URL, dewee)
	assert.Equal(t, "the exit code on SIGTERM", up.Stop(), 0)
}

// wantMainJob syncs notes, makes a key, and finds a note over MCP.
func wantMainJob(t *testing.T, url string, dewee func(args ...string) harness.Command) {
	t.Helper()
	notes := t.TempDir()
	write(t, filepath.Join(notes, "birds.md"), "Pelicans nest on islands.")
	write(t, filepath.Join(notes, "trees.md"), "Larches shed their needles.")
	dewee("memory", "sync", notes).MustRun(t)
	key := strings.TrimSpace(dewee("api-keys", "create", "laptop", "--owner", "ada@example.com").MustRun(t))
	assert.Equal(t, "what a search finds", findPelicans(harness.NewClient(t, url).As(key)), "birds.md")
	dewee("check", url, "--token", key).MustRun(t)
}

func findPelicans(client harness.Client) string {
	var paths []string
	for _, hit := range client.MCP(harness.Era2026).Call("memory_search", harness.Object{"query": "pelicans"}).Hits() {
		paths = append(paths, hit.Path)
	}
	return strings.Join(paths, " ")
}
