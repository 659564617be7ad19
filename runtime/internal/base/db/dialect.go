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

// dialect is everything that differs between the two databases.
type dialect struct {
	name string
	// write and snapshot are the isolation of those transactions, whatever the server's default.
	write, snapshot sql.IsolationLevel
	// beginWrite, if set, is the first step of each write.
	beginWrite func(context.Context, *Tx) error

	// schema rewrites the few type names in migrations that the two do not share.
	schema *strings.Replacer

	// pairs selects (n, name, agent) from $1, a JSON array of two-string arrays.
	pairs string
	// condition selects a Condition.
	condition string

	bulkInsert   func(table, columns string) string
	bulkNeedsEnd bool

	// columns selects (owner, name, type) in the order of their making, and
	// references (child, parent) for each foreign key.
	columns, references string
	// lockTables takes a list of names. SQLite's one writer needs no lock.
	lockTables string
	forShare   string
	// lockMigrations waits for other replicas' migrations. The lock ends with the
	// transaction, because a pooler may hand the session to someone else after it.
	lockMigrations string
}

var postgresDialect = dialect{
	name:       "postgres",
	write:      sql.LevelReadCommitted,
	snapshot:   sql.LevelRepeatableRead,
	beginWrite: obeyReadOnly,
	// Byte order, as in SQLite: paging and prefix ranges then agree, and compare fast.
	schema: strings.NewReplacer(" TEXT", ` TEXT COLLATE "C"`, " BLOB", " BYTEA", " WITHOUT ROWID", ""),
	pairs: `SELECT n - 1 AS n, value->>0 AS name, value->>1 AS agent
		FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS pair(value, n)`,
	condition: `SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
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
	lockMigrations: fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", lock.DefaultLockID),
}

var sqliteDialect = dialect{
	name:      "sqlite",
	schema:    strings.NewReplacer(),
	pairs:     `SELECT key AS n, value->>0 AS name, value->>1 AS agent FROM json_each($1)`,
	condition: `SELECT sqlite_version() AS version, synchronous >= 2 AS durable FROM pragma_synchronous`,
	bulkInsert: func(table, columns string) string {
		return "INSERT INTO " + table + " (" + columns + ") VALUES (?" + strings.Repeat(", ?", strings.Count(columns, ",")) + ")"
	},
	columns: `SELECT t.name AS owner, c.name AS name, c.type AS type
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' ORDER BY t.rowid, c.cid`,
	references: `SELECT t.name AS child, k."table" AS parent FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'`,
}

// IndexedBy follows a table's name, and holds SQLite to one of its indexes, or to none
// in particular if index is "". Having no statistics, SQLite would rather read all of
// a tenant's rows by their primary key.
func (d *DB) IndexedBy(index string) string { return d.dialect.indexedBy(index) }

// IndexedBy is DB.IndexedBy inside a transaction.
func (tx *Tx) IndexedBy(index string) string { return tx.dialect.indexedBy(index) }

func (d *dialect) indexedBy(index string) string {
	if index == "" || d.name != sqliteDialect.name {
		return ""
	}
	return " INDEXED BY " + index
}

// ForShare ends a SELECT, and keeps its rows from changing until tx ends. SQLite's one writer needs no lock.
func (tx *Tx) ForShare() string { return tx.dialect.forShare }

// IsDuplicate reports whether err is a broken uniqueness rule.
func IsDuplicate(err error) bool {
	if failure, ok := errors.AsType[*pq.Error](err); ok {
		return failure.Code.Name() == "unique_violation"
	}
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code() == sqlitecode.SQLITE_CONSTRAINT_UNIQUE || failure.Code() == sqlitecode.SQLITE_CONSTRAINT_PRIMARYKEY)
}
