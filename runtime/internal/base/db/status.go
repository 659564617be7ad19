package db

import (
	"context"
	"time"
)

// Status describes the database server, for health checks.
type Status struct {
	Version   string `db:"version"`
	Durable   bool   `db:"durable"` // a commit survives a power cut
	RoundTrip time.Duration

	// Pooled is set behind a pooler such as PgBouncer.
	Pooled bool
	// HitConnectionLimit is set if the server refused a connection in the last hour because it had too many.
	HitConnectionLimit bool
	// Unverified is set if the DSN asks for channel binding, and certificate verification could not
	// replace it.
	Unverified bool
}

// CheckHealth checks that the database accepts writes and has free space, and describes it.
func (d *DB) CheckHealth(ctx context.Context) (Status, error) {
	if err := d.tryWrite(ctx, true); err != nil {
		return Status{}, err
	}
	if err := d.Writable(); err != nil {
		return Status{}, err
	}
	status := Status{Pooled: d.pooled, HitConnectionLimit: d.budget != nil && d.budget.shrunkWithin(time.Hour), Unverified: d.unverified}
	err := d.Write(ctx, func(tx *Tx) error { // on SQLite, only the writer has the durability settings
		start := time.Now()
		err := tx.GetContext(ctx, &status, d.dialect.status)
		status.RoundTrip = time.Since(start)
		return err
	})
	return status, err
}
