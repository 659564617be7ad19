package testenv

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// PgBouncer starts PgBouncer in transaction mode in front of the database at dsn, and returns the
// URL that connects through it. extra is added to its configuration, one line each.
func PgBouncer(tb testing.TB, dsn string, extra ...string) string {
	tb.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program, err = exec.LookPath("/usr/sbin/pgbouncer") // on Debian, only in root's PATH
	}
	if err != nil {
		Missing(tb, "PgBouncer", "install pgbouncer")
	}
	server, address := assert.Must(url.Parse(dsn)), FreeAddress(tb)
	host, port, _ := net.SplitHostPort(address)
	password, _ := server.User.Password()
	dir := tb.TempDir()
	for name, content := range map[string]string{
		"users": fmt.Sprintf("%q %q\n", server.User.Username(), password),
		"pgbouncer.ini": fmt.Sprintf("[databases]\n* = host=%s port=%s\n[pgbouncer]\nlisten_addr = %s\nlisten_port = %s\n"+
			"unix_socket_dir =\nauth_file = users\npool_mode = transaction\n%s\n",
			server.Hostname(), server.Port(), host, port, strings.Join(extra, "\n")),
	} {
		assert.NoError(tb, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	pooler := exec.CommandContext(tb.Context(), program, "pgbouncer.ini")
	if os.Geteuid() == 0 { // it refuses to run as root
		pooler.Args = append(pooler.Args, "--user", "nobody")
	}
	var log strings.Builder
	pooler.Dir, pooler.Stderr = dir, &log
	assert.NoError(tb, pooler.Start())
	tb.Cleanup(func() {
		_ = pooler.Wait() // the test's context has killed it
		if tb.Failed() {
			tb.Logf("log of pgbouncer:\n%s", log.String()[max(0, log.Len()-4<<10):])
		}
	})
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
			break
		}
		if time.Since(began) > time.Minute {
			tb.Fatalf("pgbouncer does not listen: %v", err)
		}
	}
	server.Host, server.RawQuery = address, "sslmode=disable"
	return server.String()
}

// LimitedPostgres is like Postgres, but the URL's role has a connection limit.
func LimitedPostgres(tb testing.TB, connections int) string {
	tb.Helper()
	dsn := assert.Must(url.Parse(Postgres(tb)))
	admin, role, password := dsn.String(), "dewee_test_"+strings.ToLower(rand.Text()), rand.Text()
	execute(tb, admin, fmt.Sprintf("CREATE ROLE %[1]s LOGIN PASSWORD '%[2]s' CONNECTION LIMIT %[3]d; GRANT ALL ON SCHEMA public TO %[1]s", role, password, connections))
	tb.Cleanup(func() { execute(tb, admin, fmt.Sprintf("DROP OWNED BY %[1]s; DROP ROLE %[1]s", role)) })
	dsn.User = url.UserPassword(role, password)
	return dsn.String()
}
