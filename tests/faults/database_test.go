package faults

import (
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestPostgresRestarted(t *testing.T) {
	t.Parallel()
	server := startCluster(t)
	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Env: outageSettings(server.dsn)})
	for _, mode := range []string{"fast", "immediate"} { // an orderly stop, and a crash
		callThroughOutage(t, in, func() (mend func()) {
			server.run("pg_ctl", "stop", "-D", "data", "-m", mode)
			return server.start
		})
	}
}

func TestPostgresRestartedBehindPgBouncer(t *testing.T) {
	t.Parallel()
	server := startCluster(t)
	dsn := testenv.PgBouncer(t, server.dsn, "server_login_retry = 3")
	callThroughOutage(t, harness.Start(t, harness.Options{Layout: harness.Split, Env: outageSettings(dsn)}), func() (mend func()) {
		server.run("pg_ctl", "stop", "-D", "data", "-m", "fast")
		return server.start
	})
}

func TestPostgresSilent(t *testing.T) {
	t.Parallel()
	dsn, err := url.Parse(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	between := startRelay(t, dsn.Host)
	dsn.Host = between.address
	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Env: outageSettings(dsn.String())})
	callThroughOutage(t, in, func() (mend func()) { return between.silence(t) })
}

func outageSettings(dsn string) harness.Env {
	return harness.RaisedLimits().With(harness.Env{"GOCLAW_POSTGRES_DSN": dsn, "GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE": "1000000"})
}

// callThroughOutage sends calls with a valid key, calls with a revoked key and writes, all through a database
// outage. It continues until each kind gets its usual status again.
func callThroughOutage(t *testing.T, in *harness.Instance, takeAway func() (mend func())) {
	t.Helper()
	// During an outage, admission gives up after 4 s, and a running statement after 5 s or 10 s.
	// This bound is above those, and below the 30 s that a merely slow statement gets.
	const promptly = 20 * time.Second
	operator := in.Operator()
	good, revoked := operator.ReadKey(), operator.ReadKey()
	operator.Revoke(revoked)
	kinds := []struct {
		name    string
		usual   int
		request func() *http.Request
		callers *load
	}{
		{name: "a good key", usual: http.StatusOK, request: func() *http.Request { return searchRequest(operator.As(good.Secret)) }},
		{name: "a revoked key", usual: http.StatusUnauthorized, request: func() *http.Request { return searchRequest(operator.As(revoked.Secret)) }},
		{name: "a write", usual: http.StatusOK, request: func() *http.Request {
			return operator.Request(http.MethodPut, harness.DocumentPath("default", "kiln.md"), harness.Document{Content: "kiln " + rand.Text()})
		}},
	}
	for i, kind := range kinds {
		kinds[i].callers = startLoad(t, 3, func() reply { return exchange(kind.request()) })
		kinds[i].callers.await(10, kind.usual)
	}

	mend := takeAway()
	away := time.Now()
	for _, kind := range kinds {
		kind.callers.awaitFrom(away, 3, http.StatusServiceUnavailable)
	}
	for _, runtime := range in.Runtimes {
		operator.At(runtime.URL).Get("/readyz").Want(http.StatusServiceUnavailable)
		operator.At(runtime.URL).Get("/health").OK()
	}
	back := time.Now()
	mend()
	for _, runtime := range in.Runtimes {
		harness.Eventually(t, "each runtime serves again", func() bool {
			return exchange(searchRequest(operator.At(runtime.URL).As(good.Secret))).status == http.StatusOK
		})
	}

	for _, kind := range kinds {
		kind.callers.await(10, kind.usual)
		var slowest time.Duration
		for _, r := range kind.callers.stop() {
			refused := r.status == http.StatusServiceUnavailable && r.retryAfter != "" && strings.Contains(r.body, "database_unreachable")
			during := r.began.After(away) && r.ended.Before(back)
			if !refused && (during || r.status != kind.usual || strings.Contains(r.body, `"isError":true`)) {
				t.Fatalf("%s (wholly in the outage: %v) got %v", kind.name, during, r)
			}
			if r.ended.After(away) && r.began.Before(back) {
				slowest = max(slowest, r.took())
			}
		}
		if t.Logf("%s waited at most %v", kind.name, slowest); slowest > promptly {
			t.Errorf("%s was kept waiting", kind.name)
		}
	}
}

// A cluster is a PostgreSQL server that one test has to itself.
type cluster struct {
	t             *testing.T
	programs, dir string
	port, dsn     string
}

func startCluster(t *testing.T) *cluster {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps them off PATH
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		testenv.Missing(t, "a PostgreSQL to restart", "install PostgreSQL 15 or newer, with initdb on PATH")
	}
	address, password := testenv.FreeAddress(t), rand.Text()
	c := &cluster{t: t, programs: filepath.Dir(found[len(found)-1]), dir: harness.TempDir(t)}
	_, c.port, _ = net.SplitHostPort(address)
	c.dsn = "postgres://postgres:" + password + "@" + address + "/postgres?sslmode=disable"
	if err := os.WriteFile(filepath.Join(c.dir, "password"), []byte(password), 0o600); err != nil {
		t.Fatal(err)
	}
	if os.Geteuid() == 0 {
		if output, err := exec.Command("chown", "-R", "nobody", c.dir).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	c.run("initdb", "-D", "data", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password", "-E", "UTF8", "--no-locale", "--no-sync")
	t.Cleanup(func() { _ = c.command("pg_ctl", "stop", "-D", "data", "-m", "immediate").Run() }) // it may be stopped
	c.start()
	return c
}

func (c *cluster) start() {
	c.run("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", "-F -h 127.0.0.1 -k '' -p "+c.port)
}

func (c *cluster) run(program string, args ...string) {
	c.t.Helper()
	if output, err := c.command(program, args...).CombinedOutput(); err != nil {
		c.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func (c *cluster) command(program string, args ...string) *exec.Cmd {
	return c.asOwner(append([]string{filepath.Join(c.programs, program)}, args...)...)
}

func (c *cluster) asOwner(words ...string) *exec.Cmd {
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		words = append([]string{"runuser", "-u", "nobody", "--"}, words...)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = c.dir
	return cmd
}
