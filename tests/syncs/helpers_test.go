// Package syncs tests `dewee memory sync` against other writers, with the built programs.
package syncs

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

var served = harness.Options{Layout: harness.Serve}

// twoBatches returns a folder that takes two imports to sync. Every file has the same content.
func twoBatches(t *testing.T, content string) string {
	files := map[string]string{}
	for i := range 1010 {
		files[fmt.Sprintf("%04d.md", i)] = content
	}
	return testenv.WriteFiles(t, t.TempDir(), files)
}

// dewee runs `dewee memory`, and returns all that it printed.
func dewee(t *testing.T, in *harness.Instance, exitCode int, args ...string) string {
	t.Helper()
	output := in.CLI(append([]string{"memory"}, args...)...).Run(t)
	if output.ExitCode != exitCode {
		t.Fatalf("dewee memory %q exited with %d, want %d:\n%.2000s%.2000s", args, output.ExitCode, exitCode, output.Stdout, output.Stderr)
	}
	return output.Stdout + output.Stderr
}

func put(in *harness.Instance, path, content string) {
	in.Operator().PutDocument("default", harness.Document{Path: path, Content: content})
}

type document struct{ Content, Source string }

func stored(in *harness.Instance, path string) (found document) {
	in.Operator().Get(harness.DocumentPath("default", path)).OK().Decode(&found)
	return found
}

// launch starts a sync, which reaches the instance at the URL.
func launch(t *testing.T, in *harness.Instance, server string, args ...string) *harness.Process {
	command := in.CLI(append([]string{"memory", "sync"}, args...)...)
	command.Env["DEWEE_SERVER"] = server
	process := harness.NewProcess(t, command, "")
	process.Launch()
	return process
}

// launchHeld starts a sync, and returns when it has sent its nth import that
// changes something. That import reaches the instance only after release.
func launchHeld(t *testing.T, in *harness.Instance, nth int, args ...string) (process *harness.Process, release func()) {
	t.Helper()
	arrived, released := make(chan struct{}, 16), make(chan struct{})
	forward := httputil.NewSingleHostReverseProxy(assert.Must(url.Parse(in.URL)))
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		if bytes.Contains(body, []byte(`"path"`)) {
			if arrived <- struct{}{}; len(arrived) == nth {
				<-released
			}
		}
		forward.ServeHTTP(w, r)
	}))
	release = sync.OnceFunc(func() { close(released) })
	t.Cleanup(relay.Close)
	t.Cleanup(release)
	process = launch(t, in, relay.URL, args...)
	harness.Eventually(t, "the import is held", func() bool { return len(arrived) >= nth })
	return process, release
}

// awaitWaitingOrDone returns once a second sync has done all that it can while the first is held.
func awaitWaitingOrDone(t *testing.T, second *harness.Process) {
	t.Helper()
	harness.Eventually(t, "the second sync waits or ends", func() bool { return !second.Running() || strings.Contains(second.Logs(), "Waiting") })
}

func git(t *testing.T, dir string, env harness.Env, args ...string) string {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		testenv.Missing(t, "Git", "install git")
	}
	args = append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.test"}, args...)
	env = harness.Env{"GIT_CONFIG_NOSYSTEM": "1", "PATH": "/usr/bin:/bin"}.With(env)
	return strings.TrimSpace(harness.Command{Path: program, Args: args, Dir: dir, Env: env}.MustRun(t))
}

// commit commits the files on a day of January 2020, and returns the start of the commit's id.
// Later commits get earlier author dates, as can happen after a rebase.
func commit(t *testing.T, dir string, day int, files map[string]string) string {
	t.Helper()
	git(t, testenv.WriteFiles(t, dir, files), nil, "add", "-A")
	dates := harness.Env{"GIT_COMMITTER_DATE": fmt.Sprintf("2020-01-%02dT12:00:00Z", day), "GIT_AUTHOR_DATE": fmt.Sprintf("2019-01-%02dT12:00:00Z", 30-day)}
	git(t, dir, dates, "commit", "--allow-empty", "-m", "Edit")
	return git(t, dir, nil, "rev-parse", "HEAD")[:12]
}

const remote = "https://example.test/team/wiki.git"

func newRepository(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	git(t, dir, nil, "init")
	git(t, dir, nil, "remote", "add", "origin", remote)
	return dir
}

// clone copies a repository as a clone of the same remote.
func clone(t *testing.T, from string, options ...string) string {
	t.Helper()
	dir := t.TempDir()
	git(t, dir, nil, append([]string{"clone", "file://" + from, "."}, options...)...)
	git(t, dir, nil, "remote", "set-url", "origin", remote)
	return dir
}
