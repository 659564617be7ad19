package db

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/lib/pq"
	"github.com/pressly/goose/v3/lock"
	"modernc.org/sqlite"
	sqlitecode "modernc.org/sqlite/lib"
)

// dialect holds the SQL and the transaction settings that differ between the two databases.
type dialect struct {
	name string
	// write and snapshot are the isolation levels of Write and Snapshot, overriding the server's default.
	write, snapshot sql.IsolationLevel
	// beginWrite, if set, runs at the start of each write transaction.
	beginWrite func(context.Context, *Tx) error

	// schema translates the SQL in migrations that is not common to both databases.
	schema *strings.Replacer

	// pairs selects (n, name, agent) from $1, a JSON array of two-string arrays.
	pairs string
	// status is the query that fills in a Status.
	status string

	bulkInsert   func(table, columns string) string
	bulkNeedsEnd bool

	// columns selects (owner, name, type) for each column, in order of creation. references selects
	// (child, parent) for each foreign key.
	columns, references string
	// lockTables is a format string for a list of table names. SQLite has one writer and needs no lock.
	lockTables           string
	forShare, skipLocked string
	// lockMigrations waits for other replicas' migrations. The lock lasts for the transaction, not
	// the session, because a pooler may give the session to another client afterwards.
	lockMigrations string
}

var postgresDialect = dialect{
	name:       "postgres",
	write:      sql.LevelReadCommitted,
	snapshot:   sql.LevelRepeatableRead,
	beginWrite: enforceReadOnly,
	// Collate by bytes, as SQLite does. Paging and prefix ranges then agree on both, and compare faster.
	schema: strings.NewReplacer(" TEXT", ` TEXT COLLATE "C"`, " BLOB", " BYTEA", " WITHOUT ROWID", ""),
	pairs: `SELECT n - 1 AS n, value->>0 AS name, value->>1 AS agent
		FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS pair(value, n)`,
	status: `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
		current_setting('fsync') = 'on' AND current_setting('synchronous_commit') <> 'off' AS durable`,
	bulkInsert: func(table, columns string) string {
		return "COPY " + table + " (" + columns + ") FROM STDIN"
	},
	bulkNeedsEnd: true,
	columns: `SELECT relname AS owner, attname AS name, REPLACE(UPPER(format_type(atttypid, NULL)), 'BYTEA', 'BLOB') AS type
		FROM pg_class t JOIN pg_attribute ON attrelid = t.oid
		WHERE relkind = 'r' AND pg_table_is_visible(t.oid) AND attnum > 0 AND NOT attisdropped ORDER BY t.oid, attnum`,
	references:     `SELECT conrelid::regclass::text AS child, confrelid::regclass::text AS parent FROM pg_constraint WHERE contype = 'f'`,
	lockTables:     "LOCK TABLE %s IN EXCLUSIVE MODE",
	forShare:       " FOR SHARE",
	skipLocked:     " FOR UPDATE SKIP LOCKED",
	lockMigrations: fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", lock.DefaultLockID),
}

var sqliteDialect = dialect{
	name:   "sqlite",
	schema: strings.NewReplacer(),
	pairs:  `SELECT key AS n, value->>0 AS name, value->>1 AS agent FROM json_each($1)`,
	status: `SELECT sqlite_version() AS version, synchronous >= 2 AS durable FROM pragma_synchronous`,
	bulkInsert: func(table, columns string) string {
		return "INSERT INTO " + table + " (" + columns + ") VALUES (?" + strings.Repeat(", ?", strings.Count(columns, ",")) + ")"
	},
	columns: `SELECT t.name AS owner, c.name AS name, c.type AS type
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY t.rowid, c.cid`,
	references: `SELECT t.name AS child, k."table" AS parent FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'`,
}

// IndexedBy returns a clause, placed after a table name, that forces SQLite to use the index. It
// returns "" on PostgreSQL or if index is "". SQLite has no statistics here, and would otherwise
// scan all of a tenant's rows by primary key.
func (d *DB) IndexedBy(index string) string { return d.dialect.indexedBy(index) }

// IndexedBy is DB.IndexedBy inside a transaction.
func (tx *Tx) IndexedBy(index string) string { return tx.dialect.indexedBy(index) }

func (d *dialect) indexedBy(index string) string {
	if index == "" || d.name != sqliteDialect.name {
		return ""
	}
	return " INDEXED BY " + index
}

// ForShare returns a suffix for a SELECT that locks its rows until tx ends. It is "" on SQLite.
func (tx *Tx) ForShare() string { return tx.dialect.forShare }

// ForUpdateSkipLocked ends a SELECT of rows that tx will change or delete. It locks them, and leaves
// out any that another transaction has locked.
func (tx *Tx) ForUpdateSkipLocked() string { return tx.dialect.skipLocked }

// IsDuplicate reports whether err is a unique or primary key violation.
func IsDuplicate(err error) bool {
	if pqErr, ok := errors.AsType[*pq.Error](err); ok {
		return pqErr.Code.Name() == "unique_violation"
	}
	sqliteErr, ok := errors.AsType[*sqlite.Error](err)
	return ok && (sqliteErr.Code() == sqlitecode.SQLITE_CONSTRAINT_UNIQUE || sqliteErr.Code() == sqlitecode.SQLITE_CONSTRAINT_PRIMARYKEY)
}
