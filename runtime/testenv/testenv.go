// Package testenv provides what tests need from outside the program, such as a database. A test
// whose dependency is missing is skipped, and `make test` lists every skip.
package testenv

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	_ "github.com/lib/pq" // the driver that creates test databases
)

// Missing skips the test because a dependency is not installed. It appends what to install to the
// file that DEWEE_TEST_SKIP_LOG names.
func Missing(tb testing.TB, dependency, howToInstall string) {
	tb.Helper()
	reason := fmt.Sprintf("tests that need %s: %s", dependency, howToInstall)
	if path := os.Getenv("DEWEE_TEST_SKIP_LOG"); path != "" {
		log, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
		if err != nil {
			tb.Fatal(err)
		}
		defer log.Close()
		fmt.Fprintln(log, reason)
	}
	tb.Skip(reason) //nolint:forbidigo // the only allowed Skip; it is recorded above
}

// Postgres creates an empty database on the server at DEWEE_TEST_POSTGRES_DSN
// and returns its URL. The database is dropped when the test ends.
func Postgres(tb testing.TB) string {
	tb.Helper()
	server := os.Getenv("DEWEE_TEST_POSTGRES_DSN")
	if server == "" {
		Missing(tb, "PostgreSQL", "install PostgreSQL 15 or newer, or set DEWEE_TEST_POSTGRES_DSN to a server's URL")
	}
	dsn, err := url.Parse(server)
	if err != nil {
		tb.Fatal("DEWEE_TEST_POSTGRES_DSN must be a postgres:// URL")
	}
	name := "dewee_test_" + strings.ToLower(rand.Text())
	execute(tb, server, "CREATE DATABASE "+name)
	tb.Cleanup(func() { execute(tb, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	dsn.Path = name
	return dsn.String()
}

func execute(tb testing.TB, dsn, statement string) {
	tb.Helper()
	server, err := sql.Open("postgres", dsn)
	if err != nil {
		tb.Fatal(err)
	}
	defer server.Close()
	if _, err := server.Exec(statement); err != nil {
		tb.Fatalf("%s: %v", statement, err)
	}
}
