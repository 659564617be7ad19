package db

import (
	"context"
	"errors"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
)

// MigrateScratch creates a temporary database in an older format, calls fill to insert rows, and then
// migrates it as Open would. Closing the result deletes it.
func MigrateScratch(ctx context.Context, format int64, fill func(*DB) error) (_ *DB, err error) {
	// With no file name, SQLite uses a private file that lasts as long as the connection.
	pool := sqlx.MustOpen("sqlite", "file:?_foreign_keys=1")
	pool.SetMaxOpenConns(1)
	defer func() {
		if err != nil {
			err = errors.Join(err, pool.Close())
		}
	}()
	migrations, err := migrationsFor(sqliteDialect)
	if err != nil {
		return nil, err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, pool.DB, nil, goose.WithGoMigrations(migrations...), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return nil, err
	}
	if _, err := provider.UpTo(ctx, format); err != nil {
		return nil, err
	}
	scratch := &DB{Querier: pool, dialect: sqliteDialect, readers: pool, writers: pool, lookups: pool}
	if err := fill(scratch); err != nil {
		return nil, err
	}
	if _, err := provider.Up(ctx); err != nil {
		return nil, err
	}
	return scratch, nil
}
