// Package harness runs the built programs as a user would, for tests and benchmarks. Every process
// listens on loopback, gets only the environment that the test chose, and is killed when the test
// ends. A failed test prints the logs of its processes.
//
// The go command cannot tell that a test depends on a program built here, so
// run these tests with -count=1. With DEWEE_TEST_RACE=1 the programs are built
// with the race detector, and a race that one of them reports fails the test.
package harness

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Program is a main package of this repository.
type Program struct {
	Name string // of the binary
	Dir  string // of the package, from the repository's root
}

var (
	// Dewee is the runtime and its command line.
	Dewee = Program{"dewee", "runtime/cmd/dewee"}
	// Gateway is the Caddy build in front of the runtime.
	Gateway = Program{"dewee-gateway", "gateway"}
	// TestRuntime is `dewee serve` with the tools that exist only for tests.
	TestRuntime = Program{"dewee-test-runtime", "runtime/internal/app/conformance"}
)

// WithRaceDetector reports whether the programs are built with -race, which makes them take several
// times their usual time and memory.
func WithRaceDetector() bool { return os.Getenv("DEWEE_TEST_RACE") == "1" }

// failOnRace fails the test if a program's output has a report of the race detector.
func failOnRace(tb testing.TB, program, output string) {
	tb.Helper()
	if _, report, found := strings.Cut(output, "WARNING: DATA RACE"); found {
		tb.Errorf("%s has a data race:%.8000s", filepath.Base(program), report)
	}
}

// builds maps each Program to a func() (string, error) that builds it once.
var builds sync.Map

// Path returns the path of the program's binary. It uses the one in the DEWEE_TEST_BIN folder if
// there is one, and otherwise builds it from source.
func (p Program) Path(tb testing.TB) string {
	tb.Helper()
	build, _ := builds.LoadOrStore(p, sync.OnceValues(p.build))
	path, err := build.(func() (string, error))()
	if err != nil {
		tb.Fatalf("building %s: %v", p.Name, err)
	}
	return path
}

// build writes the binary to a fixed path in the user's cache. The go command then sees that it is
// up to date, and does not link it again for every test package.
func (p Program) build() (string, error) {
	if dir := os.Getenv("DEWEE_TEST_BIN"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, p.Name)); err == nil {
			return path, nil
		}
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	race, cgo := "-race=false", "CGO_ENABLED=0"
	if WithRaceDetector() {
		race, cgo = "-race", "CGO_ENABLED=1"
	}
	checkout := sha256.Sum256([]byte(Root() + race))
	path := filepath.Join(cache, "dewee-test", fmt.Sprintf("%x", checkout[:6]), p.Name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-buildvcs=false", race, "-o", path, ".")
	cmd.Dir = filepath.Join(Root(), p.Dir)
	cmd.Env = append(cmd.Environ(), cgo)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return path, nil
}

// Root returns the repository's root: the nearest folder at or above the working directory that
// contains go.work.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return dir
		}
	}
	panic("the tests must run inside the repository")
})
