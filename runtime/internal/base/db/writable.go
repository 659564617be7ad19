package db

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// minFreeBytes is how much the database must be able to grow by. A small write proves nothing,
	// since it may fit in a page that is already on the disk.
	minFreeBytes = 256 << 10
	// recoveryDelay is how long after the last failed write the database can count as writable again.
	recoveryDelay = 3 * time.Second
)

// writeHealth holds the last write error caused by a full, read-only, failing or wrong-format database.
type writeHealth struct {
	last atomic.Pointer[writeFailure]
}

type writeFailure struct {
	err error
	at  time.Time
}

func (h *writeHealth) record(err error) {
	switch outageCode(err) {
	case CodeFull, CodeReadOnly, CodeDiskError, CodeWrongFormat:
		h.last.Store(&writeFailure{err, time.Now()})
	}
}

// Writable returns the last write error that showed the database to be unwritable, or nil once
// Maintain has seen the database recover. It does not query the database.
func (d *DB) Writable() error {
	if failure := d.health.last.Load(); failure != nil {
		return failure.err
	}
	return nil
}

func (d *DB) recheckWritable(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	failure := d.health.last.Load()
	if err := d.tryWrite(ctx, failure != nil); err == nil && failure != nil && time.Since(failure.at) > recoveryDelay {
		d.health.last.CompareAndSwap(failure, nil)
	}
}

// tryWrite runs a write that changes no data. It fails if the database is read-only or has an older
// format or, with checkSpace, if it is full.
func (d *DB) tryWrite(ctx context.Context, checkSpace bool) error {
	return d.Write(ctx, func(tx *Tx) error {
		if err := requireMigrated(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE instance SET value = value WHERE name = ''`); err != nil || !checkSpace {
			return err
		}
		return d.checkSpace(ctx, tx)
	})
}
