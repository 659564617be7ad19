package db

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"syscall"

	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // the embedded database, free of cgo
)

const (
	sqliteReaders    = 4
	sqliteBusyMillis = "10000"

	sqliteReaderOptions = "_busy_timeout=" + sqliteBusyMillis + "&_query_only=1"
	// synchronous=FULL makes an acknowledged write survive a power cut. An immediate transaction
	// waits for the write lock at its start, whereas a deferred one could fail halfway. Without
	// secure_delete, deleted text would stay in the file.
	sqliteWriterOptions = "_busy_timeout=" + sqliteBusyMillis + "&_journal_mode=WAL&_synchronous=FULL&_foreign_keys=1&_txlock=immediate" +
		"&_pragma=journal_size_limit(67108864)&_pragma=secure_delete(1)"
)

func openSQLite(ctx context.Context, dataDir string) (*DB, error) {
	path, err := filepath.Abs(filepath.Join(dataDir, "dewee.db"))
	if err != nil {
		return nil, err
	}
	// goose cannot lock SQLite, so a lock file serializes processes that start together.
	lockFile, err := os.OpenFile(path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	defer lockFile.Close()
	if err := syscall.Flock(int(lockFile.Fd()), syscall.LOCK_EX); err != nil {
		return nil, err
	}
	// Create the file here, since SQLite would make it world-readable. Its log files copy this mode.
	if file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		file.Close()
	}

	readers := sqlitePool(path, sqliteReaderOptions, sqliteReaders)
	database := &DB{
		Querier:    readers,
		dialect:    sqliteDialect,
		readers:    readers,
		writers:    sqlitePool(path, sqliteWriterOptions, 1),
		lookups:    sqlitePool(path, sqliteReaderOptions, lookupPoolSize),
		checkSpace: func(ctx context.Context, tx *Tx) error { return checkSpaceSQLite(ctx, tx, path+".room") },
	}
	if err := migrate(ctx, database.writers, sqliteDialect, goose.DialectSQLite3); err != nil {
		return nil, errors.Join(err, database.Close())
	}
	return database, nil
}

func sqlitePool(path, settings string, size int) *sqlx.DB {
	dsn := url.URL{Scheme: "file", Path: path, RawQuery: settings}
	pool := sqlx.MustOpen("sqlite", dsn.String()) // fails only if the driver is not linked in
	setPoolSize(pool, size)
	return pool
}

// checkSpaceSQLite writes a scratch file beside the database, and then rewrites one database page
// unchanged.
func checkSpaceSQLite(ctx context.Context, tx *Tx, scratch string) error {
	filler := make([]byte, minFreeBytes)
	rand.Read(filler) // a file system may compress zeros
	defer os.Remove(scratch)
	switch err := os.WriteFile(scratch, filler, 0o600); {
	case errors.Is(err, syscall.ENOSPC):
		return outageError{CodeFull, err}
	case errors.Is(err, syscall.EROFS), errors.Is(err, os.ErrPermission):
		return outageError{CodeReadOnly, err}
	case err != nil:
		return outageError{CodeDiskError, err}
	}
	_, err := tx.ExecContext(ctx, `PRAGMA user_version = 0`)
	return err
}
