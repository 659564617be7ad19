package db

import (
	"context"
	"fmt"

	"github.com/pressly/goose/v3"
)

// knownFormat returns the number of this build's last migration, which is its database format.
func knownFormat() int64 {
	// These cannot fail: the files are embedded, and migrationsFor rejects a name without a number.
	files, _ := migrationFiles.ReadDir("migrations")
	format, _ := goose.NumericComponent(files[len(files)-1].Name())
	return format
}

func storedFormat(ctx context.Context, q Querier) (format int64, err error) {
	err = q.GetContext(ctx, &format, `SELECT MAX(version_id) FROM goose_db_version`)
	return format, err
}

// checkFormat rejects a database that a newer build has migrated.
func checkFormat(stored int64) error {
	if known := knownFormat(); stored > known {
		return fmt.Errorf("the database has format %d, and this build knows only %d: run a newer Dewee", stored, known)
	}
	return nil
}

// requireMigrated fails if the database has an older format, as after a restore. A newer format is
// accepted, because this replica may be the last one in a rolling upgrade.
func requireMigrated(ctx context.Context, q Querier) error {
	stored, err := storedFormat(ctx, q)
	if known := knownFormat(); err == nil && stored < known {
		return outageError{CodeWrongFormat, fmt.Errorf("the database has gone back to format %d, and this build needs %d", stored, known)}
	}
	return err
}
