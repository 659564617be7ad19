package db_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func openAt(t *testing.T, dsn string) *db.DB {
	t.Helper()
	database, err := db.Open(t.Context(), dsn, "")
	assert.NoError(t, err)
	t.Cleanup(func() { database.Close() })
	return database
}

func valueLookup[Value any](t *testing.T, database *db.DB) *db.Lookup[Value] {
	return assert.Must(db.NewLookup(t.Context(), database,
		`SELECT wanted.n, i.value FROM wanted JOIN instance i ON i.name = wanted.name`, func(value *Value) []any { return []any{value} }))
}

// Every writer waits for the lock on one row, and the writer that holds it needs a second connection to finish.
func TestAWriteThatAlsoReadsNeverWaitsForOtherWrites(t *testing.T) {
	for _, limit := range []int{3, 10} {
		t.Run(fmt.Sprint(limit, " connections"), func(t *testing.T) {
			database := openAt(t, testenv.LimitedPostgres(t, limit))
			lookup := valueLookup[int](t, database)
			assert.NoError(t, execute(t, database, `INSERT INTO instance VALUES ('count', '0')`))
			const writers = 40
			var all errgroup.Group
			for range writers {
				all.Go(func() error {
					return database.Write(t.Context(), func(tx *db.Tx) error {
						var count int
						_, err := tx.ExecContext(t.Context(), `UPDATE instance SET value = value WHERE name = 'count'`)
						if err := errors.Join(err, database.GetContext(t.Context(), &count, `SELECT value FROM instance WHERE name = $1`, "count")); err != nil {
							return err
						}
						_, err = tx.ExecContext(t.Context(), `UPDATE instance SET value = $1 WHERE name = 'count'`, strconv.Itoa(count+1))
						return errors.Join(err, assert.ErrorOf(lookup.Get(db.LookupKey{"count"})))
					})
				})
			}
			assert.NoError(t, all.Wait())
			assert.Equal(t, "the count", *assert.Must(lookup.Get(db.LookupKey{"count"})), writers)
		})
	}
}

func TestNoMoreConnectionsAreOpenedThanTheSettingAllows(t *testing.T) {
	database := openAt(t, testenv.Postgres(t))
	database.SetMaxConnections(5)
	var all errgroup.Group
	var backends sync.Map
	note := func(q db.Querier) error {
		var pid int
		err := q.GetContext(t.Context(), &pid, `SELECT pg_backend_pid() FROM pg_sleep(0.02)`)
		backends.Store(pid, true)
		return err
	}
	for range 20 {
		all.Go(func() error { return note(database) })
		all.Go(func() error { return database.Write(t.Context(), func(tx *db.Tx) error { return note(tx) }) })
	}
	assert.NoError(t, all.Wait())
	used := 0
	for range backends.Range {
		used++
	}
	if used > 4 { // the fifth is for lookups
		t.Errorf("reads and writes used %d connections", used)
	}
}

func TestReplicasMigrateAtOnceThroughAPoolerWithOneSession(t *testing.T) {
	dsn := testenv.PgBouncer(t, testenv.Postgres(t), "default_pool_size = 1")
	var starting errgroup.Group
	for range 3 {
		starting.Go(func() error {
			database, err := db.Open(t.Context(), dsn, "")
			if err != nil {
				return err
			}
			return database.Close()
		})
	}
	assert.NoError(t, starting.Wait())

	database := openAt(t, dsn)
	assert.NoError(t, assert.ErrorOf(valueLookup[string](t, database).Get(db.LookupKey{"any"})))
	var left []string
	assert.NoError(t, database.SelectContext(t.Context(), &left, `
		SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('application_name', 'DateStyle', 'client_encoding', 'TimeZone')
		UNION ALL SELECT statement FROM pg_prepared_statements
		UNION ALL SELECT 'a lock' FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
		UNION ALL SELECT 'a migration that ran twice' FROM goose_db_version GROUP BY version_id HAVING COUNT(*) > 1`))
	assert.DeepEqual(t, "what the session's next client finds", left, nil)
}

func TestOnlyAPoolerIsTakenForOne(t *testing.T) {
	direct := testenv.Postgres(t)
	assert.Equal(t, "direct", assert.Must(openAt(t, direct).CheckHealth(t.Context())).Pooled, false)
	assert.Equal(t, "through PgBouncer", assert.Must(openAt(t, testenv.PgBouncer(t, direct)).CheckHealth(t.Context())).Pooled, true)
}

func TestThroughAPoolerOneCallersFailureReachesNoOther(t *testing.T) {
	database := openAt(t, testenv.PgBouncer(t, testenv.Postgres(t), "default_pool_size = 4"))
	var all errgroup.Group
	for caller := range 6 {
		all.Go(func() error {
			for round := range 30 {
				var got string
				want := fmt.Sprint(caller, `\`, round)
				if err := database.GetContext(t.Context(), &got, `SELECT CAST($1 AS TEXT) FROM pg_sleep(0.002)`, want); err != nil || got != want {
					return fmt.Errorf("asked for %q, got %q: %w", want, got, err)
				}
			}
			return nil
		})
	}
	for range 5 {
		leaving, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if err := database.GetContext(leaving, new(string), `SELECT CAST(pg_sleep($1) AS TEXT)`, 600); err == nil {
			t.Error("a cancelled read succeeded")
		}
		cancel()
		err := database.Write(t.Context(), func(tx *db.Tx) error {
			return tx.InsertMany(t.Context(), "instance", "name, value", 2, func(int) []any { return []any{"twice", "v"} })
		})
		assert.Equal(t, fmt.Sprint("a duplicate: ", err), db.IsDuplicate(err), true)
	}
	assert.NoError(t, all.Wait())
}

// A proxy in front of the database resets idle connections when it restarts.
func TestConnectionsThatWereResetWhileIdleFailNoRequest(t *testing.T) {
	dsn := assert.Must(url.Parse(testenv.Postgres(t)))
	server, relay := dsn.Host, assert.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer relay.Close()
	clients := make(chan *net.TCPConn, 100)
	go func() {
		for client, err := relay.Accept(); err == nil; client, err = relay.Accept() {
			clients <- client.(*net.TCPConn)
			go relayUntilCopyDone(client, server)
		}
	}()
	dsn.Host, dsn.RawQuery = relay.Addr().String(), "sslmode=disable"
	database := openAt(t, dsn.String())
	lookup := valueLookup[string](t, database)

	for range len(clients) {
		client := <-clients
		_ = client.SetLinger(0) // some are closed already
		client.Close()
	}
	assert.NoError(t, execute(t, database, `INSERT INTO instance VALUES ('a', 'b')`))
	assert.NoError(t, database.GetContext(t.Context(), new(string), `SELECT value FROM instance`))
	assert.NoError(t, assert.ErrorOf(lookup.Get(db.LookupKey{"a"})))
}

func TestAFeaturesOwnNetworkErrorIsNotBlamedOnTheDatabase(t *testing.T) {
	_, refused := net.Dial("tcp", testenv.FreeAddress(t))
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		for _, own := range []error{io.EOF, io.ErrUnexpectedEOF, refused} {
			err := database.Write(t.Context(), func(*db.Tx) error { return fmt.Errorf("fetching: %w", own) })
			told, _ := db.ToFault(err)
			assert.Equal(t, err.Error(), told.Code, "internal_error")
		}
	})
	_, err := db.Open(t.Context(), "postgres://dewee@"+testenv.FreeAddress(t)+"/dewee", "")
	told, _ := db.ToFault(err)
	assert.Equal(t, err.Error(), told.Code, "database_unreachable")
}

func TestOneOddRowOrNameFailsNoOtherInItsRead(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		assert.NoError(t, execute(t, database, `INSERT INTO instance VALUES ('good', '7'), ('odd', 'seven')`))
		lookup := valueLookup[int](t, database)
		var callers sync.WaitGroup
		var spoiled, misnamed atomic.Int32
		for range 100 {
			callers.Go(func() {
				if got, err := lookup.Get(db.LookupKey{"good"}); err != nil || *got != 7 {
					spoiled.Add(1)
				}
			})
			callers.Go(func() {
				if _, err := lookup.Get(db.LookupKey{"odd"}); err == nil || db.IsUnavailable(err) {
					misnamed.Add(1)
				}
			})
			for _, name := range []string{"a\x00", "\xff"} {
				callers.Go(func() {
					if got, err := lookup.Get(db.LookupKey{name}); got != nil || err != nil {
						misnamed.Add(1)
					}
				})
			}
		}
		callers.Wait()
		assert.Equal(t, "good reads that failed", spoiled.Load(), 0)
		assert.Equal(t, "odd reads with the wrong outcome", misnamed.Load(), 0)
	})
}

func TestWritesDoNotTakeTheServersDefaultIsolation(t *testing.T) {
	dsn := assert.Must(url.Parse(testenv.Postgres(t)))
	admin := assert.Must(sql.Open("postgres", dsn.String()))
	defer admin.Close()
	assert.NoError(t, assert.ErrorOf(admin.Exec(`ALTER DATABASE `+dsn.Path[1:]+` SET default_transaction_isolation = serializable`)))
	var isolation string
	assert.NoError(t, openAt(t, dsn.String()).Write(t.Context(), func(tx *db.Tx) error {
		return tx.GetContext(t.Context(), &isolation, `SHOW transaction_isolation`)
	}))
	assert.Equal(t, "the isolation", isolation, "read committed")
}

// The pooler's only session starts while the read-only setting is on, and is still open after it is turned off.
func TestThroughAPoolerReadOnlyEndsWithItsSetting(t *testing.T) {
	for _, holder := range []string{"DATABASE %s", "ROLE CURRENT_USER IN DATABASE %s"} {
		t.Run(holder, func(t *testing.T) {
			direct := testenv.Postgres(t)
			admin := assert.Must(sql.Open("postgres", direct))
			defer admin.Close()
			run := func(statement string) { assert.NoError(t, assert.ErrorOf(admin.Exec(statement))) }
			alter := "ALTER " + fmt.Sprintf(holder, assert.Must(url.Parse(direct)).Path[1:])
			dsn := testenv.PgBouncer(t, direct, "default_pool_size = 1")
			database := openAt(t, dsn)

			run(alter + ` SET default_transaction_read_only = yes`)
			run(`SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
			told, _ := db.ToFault(execute(t, database, `INSERT INTO instance VALUES ('a', 'b')`))
			assert.Equal(t, "a write", told.Code, db.CodeReadOnly)
			told, _ = db.ToFault(assert.ErrorOf(db.Open(t.Context(), dsn, "")))
			assert.Equal(t, "a start", told.Code, db.CodeReadOnly)

			run(alter + ` RESET default_transaction_read_only`)
			assert.NoError(t, execute(t, database, `INSERT INTO instance VALUES ('a', 'b')`))
			openAt(t, dsn)
		})
	}
}

func TestReadOnlyThatTheURLSetsIsObeyed(t *testing.T) {
	dsn := assert.Must(url.Parse(testenv.Postgres(t)))
	query := dsn.Query()
	query.Set("default_transaction_read_only", "on")
	dsn.RawQuery = query.Encode()
	told, _ := db.ToFault(assert.ErrorOf(db.Open(t.Context(), dsn.String(), "")))
	assert.Equal(t, "a start", told.Code, db.CodeReadOnly)
}

func TestALookupThatTheServerRefusesIsNotBlamedOnTheNetwork(t *testing.T) {
	database := openAt(t, testenv.LimitedPostgres(t, 10))
	lookup := valueLookup[string](t, database)
	for _, step := range []struct{ change, code string }{
		{`REVOKE SELECT ON instance FROM CURRENT_USER`, "internal_error"},
		{`ALTER TABLE instance DROP COLUMN value`, db.CodeWrongFormat},
		{`DROP TABLE instance`, db.CodeWrongFormat},
	} {
		assert.NoError(t, execute(t, database, step.change))
		told, _ := db.ToFault(assert.ErrorOf(lookup.Get(db.LookupKey{"any"})))
		assert.Equal(t, step.change, told.Code, step.code)
	}
}
