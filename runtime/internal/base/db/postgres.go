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
	statementSilence = 30 * time.Second
	migrationSilence = time.Hour
	// startWait is how long a runtime that starts waits for a server that allows no more connections.
	startWait = 30 * time.Second
)

// statementPlanning keeps a page of a list a walk along its index. Until a bulk
// write has been analysed, the planner expects few rows, and would fetch and sort them all.
const statementPlanning = `SET enable_bitmapscan = off; SET jit = off`

// lookupPlanning keeps a lookup on one cached plan of index probes. Left alone,
// the planner scans whole tables while they are small, on every request.
const lookupPlanning = `SET plan_cache_mode = force_generic_plan; SET jit = off;
	SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET enable_bitmapscan = off; SET enable_material = off; SET enable_memoize = off`

// InspectPostgres fails as Open would if the server cannot be used, or if the database
// has a newer format. It changes nothing. If the database has Dewee's tables, it calls read, unless that is nil.
func InspectPostgres(ctx context.Context, dsn string, read func(Querier) error) error {
	server, _, err := reachPostgres(ctx, dsn, connectionWait)
	if err != nil {
		return err
	}
	pool := server.pool(impatientDialer{silence: server.ConnectTimeout, serverSilent: new(atomic.Bool)}, "")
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

// reachPostgres makes a first connection, so that a silent server fails in
// seconds, and not in the patient migration.
func reachPostgres(ctx context.Context, dsn string, patience time.Duration) (server postgresServer, pooled bool, err error) {
	if server, err = parseDSN(dsn); err != nil {
		return server, false, err
	}
	err = retryWhileRefused(ctx, patience, func() error {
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

// probe fails on a read-only server, and reports whether a pooler stands before it.
// A session remembers the name that it was started with. A pooler starts its
// sessions itself, so none has a name that was made up just now.
func (s *postgresServer) probe(ctx context.Context) (pooled bool, err error) {
	named := *s
	named.ApplicationName = "dewee-" + rand.Text()
	pool := named.pool(impatientDialer{silence: s.ConnectTimeout, serverSilent: new(atomic.Bool)}, "")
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
	silent := new(atomic.Bool)
	migrator := server.pool(impatientDialer{silence: migrationSilence, serverSilent: silent}, "")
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
	var poolerQueues func() bool
	if pooled {
		statementSetup, lookupSetup = "", "" // a setting would stay with the session, and reach its next client
		poolerQueues = server.poolerQueues
	}
	d := &DB{
		dialect:    postgresDialect,
		readers:    server.pool(impatientDialer{statementSilence, silent, poolerQueues}, statementSetup),
		writers:    server.pool(impatientDialer{statementSilence, silent, poolerQueues}, statementSetup),
		lookups:    server.pool(impatientDialer{lookupTimeout, silent, poolerQueues}, lookupSetup),
		tryGrowing: tryGrowingPostgres,
		pooled:     pooled,
		unverified: server.unverified,
	}
	d.Querier = waitingQuerier{d}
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

// tryGrowingPostgres makes a table and rolls it back. Its new file needs room on the disk, and leaves none taken.
func tryGrowingPostgres(ctx context.Context, tx *Tx) error {
	const rowBytes = 1 << 10 // too short to be compressed
	tx.Discard()
	_, err := tx.ExecContext(ctx, fmt.Sprintf(
		`CREATE TABLE dewee_room_check AS SELECT repeat('x', %d) FROM generate_series(1, %d)`, rowBytes, roomWanted/rowBytes))
	if isDenied(err) { // a role that may not migrate can still serve
		return nil
	}
	return err
}

// pool returns a pool of one connection, which runs setup when it opens.
func (s *postgresServer) pool(dialer impatientDialer, setup string) *sqlx.DB {
	connector, _ := pq.NewConnectorConfig(s.Config) // it only wraps the settings, and never fails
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
