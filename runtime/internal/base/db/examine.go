package db

import (
	"context"
	"time"
)

// Condition is what a database says of itself.
type Condition struct {
	Version   string `db:"version"`
	Durable   bool   `db:"durable"` // a commit outlasts a power cut
	RoundTrip time.Duration

	// Pooled is set behind a pooler such as PgBouncer.
	Pooled bool
	// Crowded is set if the server has refused a connection within the last hour, for having too many.
	Crowded bool
	// Unverified is set if the DSN asks for channel binding, and the server's certificate is not checked in its place.
	Unverified bool
}

// Examine fails unless the database takes writes, and has room for them.
func (d *DB) Examine(ctx context.Context) (Condition, error) {
	if err := d.tryWrite(ctx, true); err != nil {
		return Condition{}, err
	}
	if err := d.Writable(); err != nil {
		return Condition{}, err
	}
	found := Condition{Pooled: d.pooled, Crowded: d.budget != nil && d.budget.shrunkWithin(time.Hour), Unverified: d.unverified}
	err := d.Write(ctx, func(tx *Tx) error { // SQLite's readers have other settings
		began := time.Now()
		err := tx.GetContext(ctx, &found, d.dialect.condition)
		found.RoundTrip = time.Since(began)
		return err
	})
	return found, err
}
