package db

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
	"github.com/pressly/goose/v3"
)

const (
	postgresPoolSize = 16
	connectTimeout   = 5 * time.Second
	statementSilence = 30 * time.Second
	// outageSilence replaces statementSilence while the whole server seems silent.
	outageSilence    = 5 * time.Second
	migrationSilence = time.Hour
)

// statementPlanning keeps a page of a list a walk along its index. Until a bulk
// write has been analysed, the planner expects few rows, and would fetch and sort them all.
const statementPlanning = `SET enable_bitmapscan = off; SET jit = off`

// lookupPlanning keeps a lookup on one cached plan of index probes. Left alone,
// the planner scans whole tables while they are small, on every request.
const lookupPlanning = `SET plan_cache_mode = force_generic_plan; SET jit = off;
	SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
	SET enable_bitmapscan = off; SET enable_material = off; SET enable_memoize = off`

// ReachPostgres reports why the server cannot be used, and changes nothing.
func ReachPostgres(ctx context.Context, dsn string) error {
	_, err := reachPostgres(ctx, dsn)
	return err
}

func reachPostgres(ctx context.Context, dsn string) (pq.Config, error) {
	settings, err := pq.NewConfig(dsn)
	if err != nil {
		// The driver's error quotes the DSN, password and all.
		return settings, errors.New("it is not a PostgreSQL connection string; write postgres://USER:PASSWORD@HOST/DATABASE, with the password percent-encoded")
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	settings.FallbackApplicationName = "dewee"

	// A silent server must fail here, in seconds, not in the patient migration.
	probe := postgresPool(settings, 1, impatientDialer{settings.ConnectTimeout, new(atomic.Bool)}, "")
	if err := errors.Join(probe.PingContext(ctx), probe.Close()); err != nil {
		return settings, err
	}
	return settings, nil
}

func openPostgres(ctx context.Context, dsn string) (*DB, error) {
	settings, err := reachPostgres(ctx, dsn)
	if err != nil {
		return nil, err
	}
	silent := new(atomic.Bool)
	migrator := postgresPool(settings, 1, impatientDialer{migrationSilence, silent}, "")
	defer migrator.Close()
	if err := migrate(ctx, migrator, postgresDialect, goose.DialectPostgres); err != nil {
		return nil, err
	}

	pool := postgresPool(settings, postgresPoolSize, impatientDialer{statementSilence, silent}, statementPlanning)
	lookups := postgresPool(settings, lookupPoolSize, impatientDialer{lookupTimeout, silent}, lookupPlanning)
	return &DB{Querier: pool, dialect: postgresDialect, readers: pool, writers: pool, lookups: lookups}, nil
}

func postgresPool(settings pq.Config, size int, dialer impatientDialer, setup string) *sqlx.DB {
	connector, _ := pq.NewConnectorConfig(settings) // it only wraps the settings, and never fails
	connector.Dialer(dialer)
	pool := sql.OpenDB(sessionConnector{Connector: connector, setup: setup})
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
	pool.SetConnMaxIdleTime(5 * time.Minute)
	return sqlx.NewDb(pool, "postgres")
}

// sessionConnector runs setup on each new connection.
type sessionConnector struct {
	*pq.Connector

	setup string
}

func (c sessionConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil || c.setup == "" {
		return conn, err
	}
	if _, err := conn.(driver.ExecerContext).ExecContext(ctx, c.setup, nil); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// impatientDialer makes connections that give up on a silent server. A context
// cannot do that: the driver answers it by asking that same server to cancel.
type impatientDialer struct {
	silence time.Duration
	// serverSilent tells a silent server from a slow statement. It is set when any
	// connection gives up, and cleared when any hears from the server.
	serverSilent *atomic.Bool
}

func (d impatientDialer) Dial(network, address string) (net.Conn, error) {
	return d.DialTimeout(network, address, connectTimeout)
}

func (d impatientDialer) DialTimeout(network, address string, timeout time.Duration) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, min(timeout, d.silence))
	if err != nil {
		d.serverSilent.Store(true)
		return nil, err
	}
	return impatientConn{Conn: conn, silence: d.silence, serverSilent: d.serverSilent}, nil
}

type impatientConn struct {
	net.Conn

	silence      time.Duration
	serverSilent *atomic.Bool
}

func (c impatientConn) Read(p []byte) (int, error) {
	for left := c.silence; ; left -= outageSilence {
		if err := c.SetReadDeadline(time.Now().Add(min(left, outageSilence))); err != nil {
			return 0, err
		}
		n, err := c.Conn.Read(p)
		timedOut := errors.Is(err, os.ErrDeadlineExceeded)
		if !timedOut || left <= outageSilence || c.serverSilent.Load() {
			c.serverSilent.Store(timedOut)
			return n, err
		}
	}
}

func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
