package db

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/pressly/goose/v3"
)

const (
	connectTimeout   = 5 * time.Second
	statementTimeout = 30 * time.Second
	migrationTimeout = time.Hour
	// startWait is how long a starting runtime waits for a server that is at its connection limit.
	startWait = 30 * time.Second
)

// statementPlanning makes a paged query walk its index. Until a bulk write has been analysed, the
// planner expects few rows, and would otherwise fetch and sort them all.
const statementPlanning = `SET enable_bitmapscan = off; SET jit = off`

// lookupPlanning keeps a lookup on one cached plan that uses indexes. By default, the planner would
// scan whole tables on every request while they are small.
const lookupPlanning = `SET plan_cache_mode = force_generic_plan; SET jit = off;
	SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET enable_bitmapscan = off; SET enable_material = off; SET enable_memoize = off`

// InspectPostgres checks, without changing anything, that Open could use the server and the
// database's format. If read is not nil and the database has Dewee's tables, it then calls read.
func InspectPostgres(ctx context.Context, dsn string, read func(Querier) error) error {
	server, _, err := reachPostgres(ctx, dsn, connectionWait)
	if err != nil {
		return err
	}
	pool := server.pool(timeoutDialer{timeout: server.ConnectTimeout, unresponsive: new(atomic.Bool)}, "")
	defer pool.Close()
	var migrated bool
	err = retryWhileRefused(ctx, connectionWait, func() error {
		return pool.GetContext(ctx, &migrated, `SELECT to_regclass('instance') IS NOT NULL`)
	})
	if err != nil || !migrated {
		return err
	}
	stored, err := storedFormat(ctx, pool)
	if err != nil {
		return err
	}
	if err := checkFormat(stored); err != nil || read == nil {
		return err
	}
	return read(pool)
}

// reachPostgres makes a first connection with a short timeout, so that an unresponsive server fails
// in seconds rather than after the migrations' long timeout.
func reachPostgres(ctx context.Context, dsn string, maxWait time.Duration) (server postgresServer, pooled bool, err error) {
	if server, err = parseDSN(dsn); err != nil {
		return server, false, err
	}
	err = retryWhileRefused(ctx, maxWait, func() error {
		pooled, err = server.probe(ctx)
		if errors.Is(err, pq.ErrSSLNotSupported) && server.mayOmitTLS(ctx) {
			server.SSLMode = pq.SSLModeDisable
			pooled, err = server.probe(ctx)
		}
		return err
	})
	if errors.Is(err, pq.ErrSSLNotSupported) {
		err = fmt.Errorf("%w; turn it on there or, if nobody can listen in on the way, write sslmode=disable", err)
	}
	return server, pooled, err
}

// probe fails on a read-only server, and reports whether there is a pooler in front of it. It
// connects with a random application_name, which a direct session keeps as its reset value. A
// pooler starts its own sessions, so their reset value differs.
func (s *postgresServer) probe(ctx context.Context) (pooled bool, err error) {
	named := *s
	named.ApplicationName = "dewee-" + rand.Text()
	pool := named.pool(timeoutDialer{timeout: s.ConnectTimeout, unresponsive: new(atomic.Bool)}, "")
	defer pool.Close()
	var readOnly bool
	err = pool.QueryRowContext(ctx, `
		SELECT reset_val <> $1, pg_is_in_recovery() FROM pg_settings WHERE name = 'application_name'`,
		named.ApplicationName).Scan(&pooled, &readOnly)
	if err == nil && !readOnly {
		readOnly, err = isSetReadOnly(ctx, pool)
	}
	if readOnly {
		err = outageError{CodeReadOnly, errors.New("the database is read-only: it is a standby, or default_transaction_read_only is on")}
	}
	return pooled, err
}

func openPostgres(ctx context.Context, dsn string) (*DB, error) {
	server, pooled, err := reachPostgres(ctx, dsn, startWait)
	if err != nil {
		return nil, err
	}
	unresponsive := new(atomic.Bool)
	migrator := server.pool(timeoutDialer{timeout: migrationTimeout, unresponsive: unresponsive}, "")
	err = retryWhileRefused(ctx, startWait, func() error {
		if err := migrate(ctx, migrator, postgresDialect, goose.DialectPostgres); err != nil {
			return err
		}
		return revokeDataAPI(ctx, migrator)
	})
	if err := errors.Join(err, migrator.Close()); err != nil {
		return nil, err
	}

	statementSetup, lookupSetup := statementPlanning, lookupPlanning
	var mayBeQueued func() bool
	if pooled {
		statementSetup, lookupSetup = "", "" // settings would leak to the pooled session's next client
		mayBeQueued = server.poolerMayBeQueueing
	}
	d := &DB{
		dialect:    postgresDialect,
		readers:    server.pool(timeoutDialer{statementTimeout, unresponsive, mayBeQueued}, statementSetup),
		writers:    server.pool(timeoutDialer{statementTimeout, unresponsive, mayBeQueued}, statementSetup),
		lookups:    server.pool(timeoutDialer{lookupTimeout, unresponsive, mayBeQueued}, lookupSetup),
		checkSpace: checkSpacePostgres,
		pooled:     pooled,
		unverified: server.unverified,
	}
	d.Querier = retryingQuerier{d}
	d.readers.SetConnMaxIdleTime(spareIdleTime)
	d.writers.SetConnMaxIdleTime(spareIdleTime)
	d.budget = &connectionBudget{lookups: d.lookups, readers: d.readers, writers: d.writers}
	d.SetMaxConnections(defaultConnections)

	for _, pool := range []*sqlx.DB{d.lookups, d.readers, d.writers} {
		if err := retryWhileRefused(ctx, startWait, func() error { return pool.PingContext(ctx) }); err != nil {
			return nil, errors.Join(fmt.Errorf("a runtime needs %d connections: %w", minConnections, err), d.Close())
		}
	}
	return d, nil
}

// checkSpacePostgres creates a table and rolls it back. The table's new file needs free disk space.
func checkSpacePostgres(ctx context.Context, tx *Tx) error {
	const rowBytes = 1 << 10 // too short to be compressed
	tx.Discard()
	_, err := tx.ExecContext(ctx, fmt.Sprintf(
		`CREATE TABLE dewee_room_check AS SELECT repeat('x', %d) FROM generate_series(1, %d)`, rowBytes, minFreeBytes/rowBytes))
	if isDenied(err) { // a role that may not create tables can still serve requests
		return nil
	}
	return err
}

// pool returns a pool of size one. Each new connection runs setup.
func (s *postgresServer) pool(dialer timeoutDialer, setup string) *sqlx.DB {
	connector, _ := pq.NewConnectorConfig(s.Config) // only wraps the config, and never fails
	connector.Dialer(dialer)
	pool := sqlx.NewDb(sql.OpenDB(sessionConnector{Connector: connector, setup: setup}), "postgres")
	setPoolSize(pool, 1)
	pool.SetConnMaxLifetime(connectionLifetime)
	return pool
}

// sessionConnector runs setup on each new connection.
type sessionConnector struct {
	*pq.Connector

	setup string
}

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, markConnectError(err)
	}
	if c.setup == "" {
		return conn, nil
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, c.setup, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}
