package db

import (
	"context"

	"github.com/jmoiron/sqlx"
)

// enforceReadOnly makes a write fail if default_transaction_read_only is on, which is how hosting
// providers make a database read-only. The driver's BEGIN READ WRITE would override that setting.
func enforceReadOnly(ctx context.Context, tx *Tx) error {
	readOnly, err := isSetReadOnly(ctx, tx)
	if readOnly {
		_, err = tx.ExecContext(ctx, `SET TRANSACTION READ ONLY`)
	}
	return err
}

// isSetReadOnly reports whether default_transaction_read_only is on. A session keeps the value that
// its database or role had when it began, and a pooler reuses sessions for an hour. So such a value
// counts only if the catalog still has it.
func isSetReadOnly(ctx context.Context, q sqlx.QueryerContext) (on bool, err error) {
	err = sqlx.GetContext(ctx, q, &on, `SELECT current_setting('default_transaction_read_only') = 'on'`)
	if err != nil || !on {
		return false, err
	}
	err = sqlx.GetContext(ctx, q, &on, `
		SELECT source NOT IN ('global', 'database', 'user', 'database user') OR COALESCE((
			SELECT split_part(entry, '=', 2)::boolean FROM pg_db_role_setting, unnest(setconfig) entry
			WHERE split_part(entry, '=', 1) = name
				AND setrole IN (0, (SELECT oid FROM pg_roles WHERE rolname = session_user))
				AND setdatabase IN (0, (SELECT oid FROM pg_database WHERE datname = current_database()))
			ORDER BY setrole DESC, setdatabase DESC LIMIT 1), FALSE)
		FROM pg_settings WHERE name = 'default_transaction_read_only'`)
	return on && err == nil, err
}
