// Package dbtest runs a storage test on both databases.
package dbtest

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/testenv"
)

// Each runs test once on an empty SQLite database and once on PostgreSQL.
func Each(t *testing.T, test func(t *testing.T, database *db.DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite opens an empty SQLite database that lasts as long as the test.
func SQLite(tb testing.TB) *db.DB {
	tb.Helper()
	return open(tb, "", tb.TempDir())
}

// Postgres opens an empty PostgreSQL database that lasts as long as the test.
func Postgres(tb testing.TB) *db.DB {
	tb.Helper()
	return open(tb, testenv.Postgres(tb), "")
}

func open(tb testing.TB, postgresDSN, dataDir string) *db.DB {
	tb.Helper()
	database, err := db.Open(tb.Context(), postgresDSN, dataDir)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := database.Close(); err != nil {
			tb.Error(err)
		}
	})
	return database
}
