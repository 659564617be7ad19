package db

import (
	"context"
	"time"
)

// purgeInterval is how long deleted text may stay in SQLite's log.
const purgeInterval = time.Minute

// PurgeLog empties SQLite's write-ahead log, which keeps deleted text until it is overwritten. If
// the log is busy, as during a backup, Maintain tries again later.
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
	// The checkpoint blocks all writes while it waits for readers, so use a short timeout.
	for _, pragma := range []string{"busy_timeout = 250", "wal_checkpoint(TRUNCATE)", "busy_timeout = " + sqliteBusyMillis} {
		_, _ = writer.ExecContext(ctx, "PRAGMA "+pragma) // ordinary writes will report a failing disk
	}
}
