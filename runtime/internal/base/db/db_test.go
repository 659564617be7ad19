package db_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/testenv"
)

func eachLocation(t *testing.T, test func(t *testing.T, postgresDSN, dataDir string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, "", t.TempDir()) })
	t.Run("postgres", func(t *testing.T) { test(t, testenv.Postgres(t), "") })
}

func execute(t *testing.T, database *db.DB, statement string, args ...any) error {
	return database.Write(t.Context(), func(tx *db.Tx) error {
		_, err := tx.ExecContext(t.Context(), statement, args...)
		return err
	})
}

func TestSeveralProcessesMigrateAtOnce(t *testing.T) {
	eachLocation(t, func(t *testing.T, postgresDSN, dataDir string) {
		var starting sync.WaitGroup
		for range 3 {
			starting.Go(func() {
				database, err := db.Open(t.Context(), postgresDSN, dataDir)
				if err != nil {
					t.Error(err)
					return
				}
				database.Close()
			})
		}
		starting.Wait()
	})
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	eachLocation(t, func(t *testing.T, postgresDSN, dataDir string) {
		database, err := db.Open(t.Context(), postgresDSN, dataDir)
		if err != nil {
			t.Fatal(err)
		}
		defer database.Close()
		// Delete the record of the known migrations too. If Open did not refuse, it would then apply them all.
		if err := execute(t, database, `DELETE FROM goose_db_version WHERE version_id > 0; DROP TABLE spans;
			INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`); err != nil {
			t.Fatal(err)
		}
		state := func() string {
			schema, err := database.Schema(t.Context(), database)
			var applied []int64
			if err := errors.Join(err, database.SelectContext(t.Context(), &applied, `SELECT version_id FROM goose_db_version`)); err != nil {
				t.Fatal(err)
			}
			file, _ := os.ReadFile(filepath.Join(dataDir, "dewee.db-wal")) // where SQLite would write
			return fmt.Sprint(schema, applied, len(file))
		}
		before := state()
		if _, err := db.Open(t.Context(), postgresDSN, dataDir); err == nil || !strings.Contains(err.Error(), "run a newer Dewee") {
			t.Errorf("got %v", err)
		}
		if after := state(); after != before {
			t.Errorf("it was\n%s\nand is\n%s", before, after)
		}
	})
}

func TestSQLiteFilesArePrivateWhateverTheFolderIsCalled(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "my data?#%41")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	database, err := db.Open(t.Context(), "", dir)
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	for _, name := range []string{"dewee.db", "dewee.db-wal"} {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", name, info, err)
		}
	}
}

func TestABadDSNIsNotRepeated(t *testing.T) {
	_, err := db.Open(t.Context(), "postgres://dewee:hunter2%zz@127.0.0.1/dewee", "")
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		names := []string{"a", "b", "a"}
		err := database.Write(t.Context(), func(tx *db.Tx) error {
			return tx.InsertMany(t.Context(), "instance", "name, value", len(names), func(i int) []any { return []any{names[i], "v"} })
		})
		if !db.IsDuplicate(err) || db.IsUnavailable(err) {
			t.Errorf("got %v", err)
		}
		var stored int
		if err := database.GetContext(t.Context(), &stored, `SELECT COUNT(*) FROM instance`); err != nil || stored != 0 {
			t.Errorf("%d rows stored, %v", stored, err)
		}
	})
}

// Each writer reads its own row back while the others keep shared reads in flight.
func TestASharedReadIsNeverStale(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		lookup, err := db.NewLookup(t.Context(), database,
			`SELECT wanted.n, i.value FROM wanted JOIN instance i ON i.name = wanted.name`,
			func(value *string) []any { return []any{value} })
		if err != nil {
			t.Fatal(err)
		}
		var writers sync.WaitGroup
		for writer := range 8 {
			writers.Go(func() {
				name := `"writer" \ é ` + strconv.Itoa(writer)
				if got, err := lookup.Get(db.LookupKey{name}); got != nil || err != nil {
					t.Errorf("before any write: %v, %v", got, err)
				}
				for round := range 20 {
					want := name + strconv.Itoa(round)
					err := execute(t, database, `INSERT INTO instance VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, want)
					got, readErr := lookup.Get(db.LookupKey{name})
					if err = errors.Join(err, readErr); err != nil || got == nil || *got != want {
						t.Errorf("wrote %q, read %v, %v", want, got, err)
					}
				}
			})
		}
		writers.Wait()
	})
}

func TestIDsSortByTime(t *testing.T) {
	before := db.FirstIDAt(time.Now())
	first, second := db.NewID(), db.NewID()
	after := db.FirstIDAt(time.Now().Add(time.Second))
	if before >= first || first >= second || second >= after {
		t.Errorf("out of order: %s %s %s %s", before, first, second, after)
	}
}
