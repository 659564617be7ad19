package db

import (
	"context"
	"fmt"

	"github.com/pressly/goose/v3"
)

// knownFormat is the number of this build's last migration.
func knownFormat() int64 {
	// The files are embedded, and migrationsFor fails on a name that has no number.
	files, _ := migrationFiles.ReadDir("migrations")
	format, _ := goose.NumericComponent(files[len(files)-1].Name())
	return format
}

func storedFormat(ctx context.Context, q Querier) (format int64, err error) {
	err = q.GetContext(ctx, &format, `SELECT MAX(version_id) FROM goose_db_version`)
	return format, err
}

// checkFormat refuses to start on what a newer build has migrated.
func checkFormat(stored int64) error {
	if known := knownFormat(); stored > known {
		return fmt.Errorf("the database has format %d, and this build knows only %d: run a newer Dewee", stored, known)
	}
	return nil
}

// requireMigrated finds a database that has gone back to before a migration.
// A newer format passes, since a replica may be the last to be upgraded.
func requireMigrated(ctx context.Context, q Querier) error {
	stored, err := storedFormat(ctx, q)
	if known := knownFormat(); err == nil && stored < known {
		return outageError{CodeWrongFormat, fmt.Errorf("the database has gone back to format %d, and this build needs %d", stored, known)}
	}
	return err
}
