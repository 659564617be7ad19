package db

import (
	"context"
	"log/slog"
	"time"

	"github.com/jmoiron/sqlx"
)

const (
	maintenanceInterval = 2 * time.Second

	// connectionLifetime is well under the ten minutes after which Fly's proxy cuts a connection.
	connectionLifetime = 5 * time.Minute
	// readOnlyLifetime replaces it while the server is read-only. Only a new connection
	// finds the new primary after a failover.
	readOnlyLifetime = time.Second
)

// Maintain watches whether the database takes writes, tends the pools and purges SQLite's log, until ctx ends.
func (d *DB) Maintain(ctx context.Context, logger *slog.Logger) {
	var reported error
	for ticks, purges := time.Tick(maintenanceInterval), time.Tick(purgeInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-purges:
			d.PurgeLog(ctx)
		case <-ticks:
		}
		d.recheckWritable(ctx)
		failure := d.Writable()
		switch {
		case failure != nil && reported == nil:
			logger.Error("the database takes no writes", "error", failure)
		case failure == nil && reported != nil:
			logger.Info("the database takes writes again")
		}
		reported = failure
		if d.budget != nil {
			d.tendPools(ctx, outageCode(failure) == CodeReadOnly)
		}
	}
}

// tendPools keeps a connection open in each pool, so that other replicas cannot take
// all that the server allows. recheckWritable has just done so for the writers.
func (d *DB) tendPools(ctx context.Context, readOnly bool) {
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
	// Requests report a failure, so these need not.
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
