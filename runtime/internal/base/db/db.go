// Package db opens PostgreSQL or SQLite behind one API. Features write one set
// of queries, with $1-style parameters, that runs on both; all that differs
// between the two is in dialect.go.
package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/jmoiron/sqlx"
)

// Querier reads rows: a *DB outside a transaction, a *Tx inside one.
type Querier interface {
	sqlx.QueryerContext
	GetContext(ctx context.Context, dest any, query string, args ...any) error
	SelectContext(ctx context.Context, dest any, query string, args ...any) error
}

// DB is an open, migrated database. It reads directly, and writes only through
// Write.
type DB struct {
	Querier

	dialect dialect
	readers *sqlx.DB
	writers *sqlx.DB
	lookups *sqlx.DB // apart, so that admission never queues behind bulk work

	health writeHealth
	// tryGrowing fails if the database has no room. It changes no data.
	tryGrowing func(context.Context, *Tx) error

	// PostgreSQL only.
	budget             *connectionBudget
	pooled, unverified bool // as in Condition
}

// Tx is a transaction.
type Tx struct {
	*sqlx.Tx

	dialect   dialect
	discarded bool
}

// Open connects to PostgreSQL or, given no DSN, to the SQLite file in dataDir,
// and brings the schema up to date. Several processes may do so at once.
func Open(ctx context.Context, postgresDSN, dataDir string) (*DB, error) {
	if postgresDSN != "" {
		return openPostgres(ctx, postgresDSN)
	}
	return openSQLite(ctx, dataDir)
}

// Backend is "postgres" or "sqlite".
func (d *DB) Backend() string { return d.dialect.name }

// Close ends every connection.
func (d *DB) Close() error {
	return errors.Join(d.lookups.Close(), d.readers.Close(), d.writers.Close())
}

// Write runs change in a transaction, which is durable when Write returns nil.
// There may be only one writer, so change must not call Write again. PostgreSQL can
// have many, so a change that decides on what it reads first locks a row by
// updating it.
func (d *DB) Write(ctx context.Context, change func(*Tx) error) error {
	err := markWriteError(d.transact(ctx, d.writers, &sql.TxOptions{Isolation: d.dialect.write}, func(tx *Tx) error {
		if d.dialect.beginWrite != nil {
			if err := d.dialect.beginWrite(ctx, tx); err != nil {
				return err
			}
		}
		return change(tx)
	}))
	d.health.note(err)
	return err
}

// Snapshot runs several reads against one consistent state. There may be only one
// reader, so read must use the Querier that it is given.
func (d *DB) Snapshot(ctx context.Context, read func(Querier) error) error {
	options := &sql.TxOptions{Isolation: d.dialect.snapshot, ReadOnly: true}
	return d.transact(ctx, d.readers, options, func(tx *Tx) error { return read(tx) })
}

func (d *DB) transact(ctx context.Context, pool *sqlx.DB, options *sql.TxOptions, body func(*Tx) error) error {
	var tx *sqlx.Tx
	err := d.withConnection(ctx, func() (err error) {
		tx, err = pool.BeginTxx(ctx, options)
		return err
	})
	if err != nil {
		return fmt.Errorf("begin: %w", err)
	}
	defer tx.Rollback() //nolint:errcheck // fails only after a commit or on a dead connection
	running := &Tx{Tx: tx, dialect: d.dialect}
	if err := body(running); err != nil || running.discarded {
		return err
	}
	return tx.Commit()
}

// Discard has the transaction run to its end and then roll back, so that a
// rehearsal cannot disagree with the real thing.
func (tx *Tx) Discard() { tx.discarded = true }

// Change runs a statement and returns how many rows it changed.
func (tx *Tx) Change(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := tx.ExecContext(ctx, statement, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// InsertMany adds rows the fastest way that the database has. columns is
// comma-separated, and row(i) gives the values of each of the count rows.
func (tx *Tx) InsertMany(ctx context.Context, table, columns string, count int, row func(i int) []any) error {
	insert, err := tx.PrepareContext(ctx, tx.dialect.bulkInsert(table, columns))
	if err != nil {
		return err
	}
	defer insert.Close()
	// The transaction already ends with ctx; watching it per row costs a goroutine each.
	ctx = context.WithoutCancel(ctx)
	for i := range count {
		if _, err := insert.ExecContext(ctx, row(i)...); err != nil {
			return markCopyError(err)
		}
	}
	if tx.dialect.bulkNeedsEnd {
		_, err = insert.ExecContext(ctx)
	}
	return markCopyError(err)
}
