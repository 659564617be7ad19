package db

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	// minConnections is one each for lookups, reads and writes. They have separate
	// pools, so that a write which also reads never waits for a connection that
	// other writes hold.
	minConnections     = 3
	defaultConnections = 19

	// connectionWait is how long a request waits for a server that allows no more connections,
	// or in a pooler's queue.
	connectionWait = 10 * time.Second
	// spareIdleTime is shorter, so that what another replica no longer uses is free in time.
	spareIdleTime = 6 * time.Second
	retryInterval = 50 * time.Millisecond
	// shrinkInterval makes the refusals of one burst count once.
	shrinkInterval = 250 * time.Millisecond
)

// A connectionBudget sizes a replica's three pools. A server's limit is shared with
// other replicas and programs, and a pooler does not tell it, so it is found by
// trying: a refusal halves the budget, which then grows back a connection at a time.
type connectionBudget struct {
	lookups, readers, writers *sqlx.DB

	mu        sync.Mutex
	size, max int
	shrunk    time.Time
}

// SetMaxConnections limits the connections to PostgreSQL. It is at least 3.
func (d *DB) SetMaxConnections(n int) {
	if b := d.budget; b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.max = max(n, minConnections)
		b.resize(n)
	}
}

func (b *connectionBudget) shrink() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.shrunk) >= shrinkInterval {
		b.shrunk = time.Now()
		b.resize(b.size / 2)
	}
}

func (b *connectionBudget) grow() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Since(b.shrunk) >= maintenanceInterval {
		b.resize(b.size + 1)
	}
}

func (b *connectionBudget) shrunkWithin(period time.Duration) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Since(b.shrunk) < period
}

// resize closes what is over the new size, as soon as it is not in use.
func (b *connectionBudget) resize(size int) {
	b.size = min(max(size, minConnections), b.max)
	lookups := min(max(b.size/6, 1), lookupPoolSize)
	writers := (b.size - lookups) / 2
	setPoolSize(b.lookups, lookups)
	setPoolSize(b.writers, writers)
	setPoolSize(b.readers, b.size-lookups-writers)
}

func setPoolSize(pool *sqlx.DB, size int) {
	pool.SetMaxOpenConns(size)
	pool.SetMaxIdleConns(size)
}

// retryWhileRefused repeats attempt while the server allows no more connections.
// That is safe, since a refused attempt has sent no statement.
func retryWhileRefused(ctx context.Context, patience time.Duration, attempt func() error) error {
	for began := time.Now(); ; {
		err := attempt()
		if outageCode(err) != CodeConnectionLimit || time.Since(began) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryInterval + rand.N(retryInterval)):
		}
	}
}

// withConnection runs attempt, which takes a connection from one of the pools. If the
// server refuses a new one, the pools shrink, so that the next attempt waits for an open one.
func (d *DB) withConnection(ctx context.Context, attempt func() error) error {
	return retryWhileRefused(ctx, connectionWait, func() error {
		err := attempt()
		if outageCode(err) == CodeConnectionLimit {
			d.budget.shrink()
		}
		return err
	})
}

// waitingQuerier is the pool of readers, read through withConnection.
type waitingQuerier struct{ db *DB }

func (q waitingQuerier) QueryContext(ctx context.Context, query string, args ...any) (rows *sql.Rows, err error) {
	err = q.db.withConnection(ctx, func() error {
		rows, err = q.db.readers.QueryContext(ctx, query, args...) //nolint:rowserrcheck,sqlclosecheck // the caller reads and closes them
		return err
	})
	return rows, err
}

func (q waitingQuerier) QueryxContext(ctx context.Context, query string, args ...any) (*sqlx.Rows, error) {
	rows, err := q.QueryContext(ctx, query, args...) //nolint:rowserrcheck // the caller reads them
	if err != nil {
		return nil, err
	}
	return &sqlx.Rows{Rows: rows, Mapper: q.db.readers.Mapper}, nil
}

func (q waitingQuerier) QueryRowxContext(ctx context.Context, query string, args ...any) (row *sqlx.Row) {
	_ = q.db.withConnection(ctx, func() error { // the row carries the error
		row = q.db.readers.QueryRowxContext(ctx, query, args...)
		return row.Err()
	})
	return row
}

func (q waitingQuerier) GetContext(ctx context.Context, dest any, query string, args ...any) error {
	return sqlx.GetContext(ctx, q, dest, query, args...)
}

func (q waitingQuerier) SelectContext(ctx context.Context, dest any, query string, args ...any) error {
	return sqlx.SelectContext(ctx, q, dest, query, args...)
}
