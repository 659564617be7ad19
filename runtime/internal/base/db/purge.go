package db

import (
	"context"
	"time"
)

// purgeInterval is how long deleted text may stay in SQLite's log.
const purgeInterval = time.Minute

// PurgeLog empties SQLite's write-ahead log, which holds deleted text until it is
// overwritten. If it cannot now, as during a backup, Maintain does so later.
func (d *DB) PurgeLog(ctx context.Context) {
	if d.dialect.name != sqliteDialect.name {
		return
	}
	ctx = context.WithoutCancel(ctx)
	writer, err := d.writers.Conn(ctx)
	if err != nil {
		return
	}
	defer writer.Close()
	// Every write waits while this waits for readers, so it gives them only a moment.
	for _, pragma := range []string{"busy_timeout = 250", "wal_checkpoint(TRUNCATE)", "busy_timeout = " + sqliteBusyMillis} {
		_, _ = writer.ExecContext(ctx, "PRAGMA "+pragma) // a failing disk is reported by the writes
	}
}
