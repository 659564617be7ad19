package db

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// roomWanted is how many bytes the database must be able to grow by. A small write
	// proves nothing, since it may fit in a page that is already on the disk.
	roomWanted = 256 << 10
	// recoveryDelay is how long no write may fail before the database counts as writable again.
	recoveryDelay = 3 * time.Second
)

// writeHealth remembers that the database was full, read-only or in the wrong format.
type writeHealth struct {
	last atomic.Pointer[writeFailure]
}

type writeFailure struct {
	err error
	at  time.Time
}

func (h *writeHealth) note(err error) {
	switch outageCode(err) {
	case CodeFull, CodeReadOnly, CodeDiskError, CodeWrongFormat:
		h.last.Store(&writeFailure{err, time.Now()})
	}
}

// Writable returns the error of the last write that found the database full, read-only or
// in the wrong format, until Maintain has seen it recover. It asks the database nothing.
func (d *DB) Writable() error {
	if failure := d.health.last.Load(); failure != nil {
		return failure.err
	}
	return nil
}

func (d *DB) recheckWritable(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, statementSilence)
	defer cancel()
	failure := d.health.last.Load()
	if err := d.tryWrite(ctx, failure != nil); err == nil && failure != nil && time.Since(failure.at) > recoveryDelay {
		d.health.last.CompareAndSwap(failure, nil)
	}
}

// tryWrite changes no data. It finds a database that is read-only or outdated and, if grow is set, one that is full.
func (d *DB) tryWrite(ctx context.Context, grow bool) error {
	return d.Write(ctx, func(tx *Tx) error {
		if err := requireMigrated(ctx, tx); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE instance SET value = value WHERE name = ''`); err != nil || !grow {
			return err
		}
		return d.tryGrowing(ctx, tx)
	})
}
