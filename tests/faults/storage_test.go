package faults

import (
	"bufio"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// traceQueue is how many traces a runtime keeps while it cannot store them.
const traceQueue = 16384

func TestSQLitesDiskIsFull(t *testing.T) {
	t.Parallel()
	in := harness.New(t, harness.Options{Layout: harness.Serve, Env: harness.RaisedLimits()})
	runtime := in.Runtimes[0]
	assert.NoError(t, os.MkdirAll(in.DataDir, 0o700))
	words := append(onSmallDisk(t, in.DataDir), runtime.Path, "serve")
	runtime.Path, runtime.Args = words[0], words[1:]
	in.Start()
	s := newStorageTest(t, in)

	free := fill(t, runtime.PID(), in.DataDir)
	s.wantRefusedWrites("database_full", "disk is full")

	// Send more calls than the trace queue holds. None may hang, and the last ones must be refused.
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			r := s.read()
			for r.status == http.StatusOK && s.served.Load() < 4*traceQueue {
				r = s.read()
			}
			if !refusedFor(r, "database_full") {
				t.Errorf("after %d calls: %v", s.served.Load(), r)
			}
		})
	}
	callers.Wait()
	if r := exchange(searchRequest(s.operator.As(s.revoked.Secret))); r.status != http.StatusUnauthorized {
		t.Errorf("a revoked key got %v", r)
	}

	free()
	s.wantRecovery()
}

func TestPostgresDiskIsFull(t *testing.T) {
	t.Parallel()
	server := startCluster(t)
	// Only the tables are on the small disk. If its write-ahead log were there too, PostgreSQL would stop.
	disk := filepath.Join(server.dir, "disk")
	assert.NoError(t, server.asOwner("mkdir", disk).Run())
	holder := server.asOwner(append(onSmallDisk(t, disk), "/bin/sh", "-c", "echo $$ && exec cat")...)
	input, output := assert.Must(holder.StdinPipe()), assert.Must(holder.StdoutPipe())
	assert.NoError(t, holder.Start())
	t.Cleanup(func() { assert.NoError(t, errors.Join(input.Close(), holder.Wait())) })
	var pid int
	assert.NoError(t, assert.ErrorOf(fmt.Fscan(bufio.NewReader(output), &pid)))
	runSQL(t, server.dsn, fmt.Sprintf(`CREATE TABLESPACE small LOCATION '%s'`, seenBy(pid, disk)))
	runSQL(t, server.dsn, `ALTER DATABASE postgres SET default_tablespace = small`)
	s := newStorageTest(t, startOn(t, server.dsn))

	free := fill(t, pid, disk)
	s.wantRefusedWrites("database_full", "disk is full")
	free()
	s.wantRecovery()
}

func TestPostgresIsMadeReadOnly(t *testing.T) {
	t.Parallel()
	dsn := testenv.Postgres(t)
	name := strings.TrimPrefix(assert.Must(url.Parse(dsn)).Path, "/")
	s := newStorageTest(t, startOn(t, dsn))

	runSQL(t, dsn, `ALTER DATABASE `+name+` SET default_transaction_read_only = on`)
	runSQL(t, dsn, `SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	harness.Eventually(t, "an idle runtime notices", func() bool { return refusedFor(s.readiness(), "database_read_only") })
	s.wantRefusedWrites("database_read_only", "read-only")

	// The runtime's sessions keep the old setting, so it has to open new ones.
	runSQL(t, dsn, `BEGIN READ WRITE; ALTER DATABASE `+name+` RESET default_transaction_read_only; COMMIT`)
	s.wantRecovery()
}

func TestPostgresBecomesAStandby(t *testing.T) {
	t.Parallel()
	server := startCluster(t)
	s := newStorageTest(t, startOn(t, server.dsn))

	server.run("pg_ctl", "stop", "-D", "data", "-m", "fast")
	assert.NoError(t, server.asOwner("touch", "data/standby.signal").Run())
	server.start()
	s.wantRefusedWrites("database_read_only", "read-only")

	another := harness.New(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_POSTGRES_DSN": server.dsn}}).Runtimes[0].Command
	assert.Contains(t, another.Run(t).Stderr, "GOCLAW_POSTGRES_DSN", "read-only")
	another.Args = []string{"doctor"}
	assert.Contains(t, another.Run(t).Stdout, "FAIL database", "read-only")

	server.run("pg_ctl", "promote", "-w", "-D", "data")
	s.wantRecovery()
}

func startOn(t *testing.T, dsn string) *harness.Instance {
	t.Helper()
	return harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.RaisedLimits().With(harness.Env{"GOCLAW_POSTGRES_DSN": dsn})})
}

func runSQL(t *testing.T, dsn, statement string) {
	t.Helper()
	database := assert.Must(sql.Open("postgres", dsn))
	defer database.Close()
	assert.NoError(t, assert.ErrorOf(database.Exec(statement)))
}

// A storageTest is an instance whose database is about to refuse writes.
type storageTest struct {
	t            *testing.T
	in           *harness.Instance
	operator     harness.Client
	key, revoked harness.Key
	served       atomic.Int64 // reads, each of which must leave a trace
}

func newStorageTest(t *testing.T, in *harness.Instance) *storageTest {
	s := &storageTest{t: t, in: in, operator: in.Operator()}
	s.key, s.revoked = s.operator.ReadKey(), s.operator.ReadKey()
	s.operator.Revoke(s.revoked)
	s.operator.PutDocument("default", harness.Document{Path: "kiln.md", Content: "Fire it slowly."})
	return s
}

func getRequest(c harness.Client, path string) *http.Request {
	return c.MCP(harness.Era2026).Request("tools/call", harness.Object{"name": "memory_get", "arguments": harness.Object{"path": path}})
}

func (s *storageTest) read() reply {
	r := exchange(getRequest(s.operator.As(s.key.Secret), "kiln.md"))
	if strings.Contains(r.body, "Fire it slowly.") {
		s.served.Add(1)
	}
	return r
}

// write stores text that does not compress.
func (s *storageTest) write() reply {
	var content strings.Builder
	for content.Len() < 512<<10 {
		content.WriteString(strings.ToLower(rand.Text()) + "\n")
	}
	return exchange(s.operator.Request(http.MethodPut, harness.DocumentPath("default", rand.Text()+".md"), harness.Document{Content: content.String()}))
}

func (s *storageTest) readiness() reply {
	return exchange(s.operator.Request(http.MethodGet, "/readyz", nil))
}

func refusedFor(r reply, code string) bool {
	return r.status == http.StatusServiceUnavailable && r.retryAfter != "" && strings.Contains(r.body, code)
}

func (s *storageTest) wantRefusedWrites(code, words string) {
	s.t.Helper()
	r := s.write()
	for tries := 0; r.status/100 == 2 && tries < 20; tries++ { // the files may have had room to spare
		r = s.write()
	}
	if !refusedFor(r, code) || !strings.Contains(r.body, words) {
		s.t.Fatalf("a write got %v", r)
	}
	if r := s.readiness(); !refusedFor(r, code) {
		s.t.Errorf("/readyz got %v", r)
	}
	doctor := s.in.CLI("doctor").Run(s.t)
	assert.Equal(s.t, "doctor's exit code", doctor.ExitCode, 1)
	assert.Contains(s.t, doctor.Stdout, "FAIL database", words)

	if r := s.read(); r.status != http.StatusOK {
		s.t.Errorf("a read got %v", r)
	}
	s.operator.Get("/v1/traces").OK()
	s.operator.Get("/health").OK()
}

func (s *storageTest) wantRecovery() {
	s.t.Helper()
	harness.Eventually(s.t, "the runtime is ready", func() bool { return s.readiness().status == http.StatusOK })
	if write, read := s.write(), s.read(); write.status/100 != 2 || read.status != http.StatusOK {
		s.t.Errorf("a write got %v, and a read %v", write, read)
	}
	s.in.CLI("doctor").MustRun(s.t)
	stored := fmt.Sprintf(`dewee_calls_total{channel="mcp_public",status="completed",tool="memory_get"} %d`+"\n", s.served.Load())
	harness.Eventually(s.t, "each read that was served has its trace", func() bool {
		return strings.Contains(exchange(s.operator.Request(http.MethodGet, "/metrics", nil)).body, stored)
	})
}

// onSmallDisk returns a command prefix. It runs the command appended to it with a small file system
// mounted at dir, visible only to that process. The user namespace lets it work without root.
func onSmallDisk(t *testing.T, dir string) []string {
	t.Helper()
	const script = `PATH=/usr/bin:/bin mount -t tmpfs -o size=64m,mode=700 tmpfs "$0" && : >"$0/filler" && exec "$@"`
	probe := exec.Command("unshare", "--user", "--map-root-user", "--mount", "/bin/sh", "-c", script, t.TempDir(), "true")
	if probe.Run() != nil {
		testenv.Missing(t, "a disk to fill", "use Linux with util-linux, and allow unprivileged user namespaces")
	}
	return []string{probe.Path, "--user", "--map-root-user", "--mount", "/bin/sh", "-c", script, dir}
}

// seenBy returns the path by which other processes reach a file on a process's small disk.
func seenBy(pid int, path string) string { return fmt.Sprintf("/proc/%d/root%s", pid, path) }

// fill uses up the space on a process's small disk. It writes to the file that onSmallDisk created,
// since another user may not create files there.
func fill(t *testing.T, pid int, dir string) (free func()) {
	t.Helper()
	filler := filepath.Join(seenBy(pid, dir), "filler")
	if err := os.WriteFile(filler, make([]byte, 65<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	return func() { assert.NoError(t, os.Truncate(filler, 0)) }
}
