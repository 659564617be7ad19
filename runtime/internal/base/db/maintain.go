package db

import (
	"context"
	"log/slog"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	maintenanceInterval = 2 * time.Second

	// connectionLifetime is well under the ten minutes after which Fly's proxy closes a connection.
	connectionLifetime = 5 * time.Minute
	// readOnlyLifetime applies instead while the server is read-only. After a failover, only a new
	// connection reaches the new primary.
	readOnlyLifetime = time.Second
)

// Maintain runs until ctx ends. It checks that the database accepts writes, maintains the
// connection pools, and purges SQLite's log.
func (d *DB) Maintain(ctx context.Context, logger *slog.Logger) {
	var lastErr error
	for ticks, purges := time.Tick(maintenanceInterval), time.Tick(purgeInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-purges:
			d.PurgeLog(ctx)
		case <-ticks:
		}
		d.recheckWritable(ctx)
		err := d.Writable()
		switch {
		case err != nil && lastErr == nil:
			logger.Error("the database takes no writes", "error", err)
		case err == nil && lastErr != nil:
			logger.Info("the database takes writes again")
		}
		lastErr = err
		if d.budget != nil {
			d.maintainPools(ctx, outageCode(err) == CodeReadOnly)
		}
	}
}

// maintainPools keeps a connection open in each pool, so that other replicas cannot take every
// connection that the server allows. recheckWritable has just done so for the writers.
func (d *DB) maintainPools(ctx context.Context, readOnly bool) {
	lifetime := connectionLifetime
	if readOnly {
		lifetime = readOnlyLifetime
	}
	for _, pool := range []*sqlx.DB{d.lookups, d.readers, d.writers} {
		pool.SetConnMaxLifetime(lifetime)
	}
	d.budget.grow()

	ctx, cancel := context.WithTimeout(ctx, maintenanceInterval)
	defer cancel()
	// Ignore ping errors, since requests will report the same failure.
	if d.lookups.Stats().OpenConnections == 0 {
		_ = d.ping(ctx, d.lookups)
	}
	if readers := d.readers.Stats(); readers.InUse < readers.MaxOpenConnections {
		_ = d.ping(ctx, d.readers)
	}
}

func (d *DB) ping(ctx context.Context, pool *sqlx.DB) error {
	return d.withConnection(ctx, func() error { return pool.PingContext(ctx) })
}
