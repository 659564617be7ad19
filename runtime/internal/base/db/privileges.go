package db

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/jmoiron/sqlx"
	"github.com/lib/pq"
)

// dataAPIRoles are the roles that Supabase's Data API uses for requests from the internet. By
// default they get privileges on every new table in the schema public.
var dataAPIRoles = []string{"anon", "authenticated"}

// revokeDataAPI revokes the dataAPIRoles' privileges on Dewee's tables only. It skips tables on
// which they have none, and tables with another owner.
func revokeDataAPI(ctx context.Context, pool *sqlx.DB) error {
	own, err := ownTables()
	if err != nil {
		return err
	}
	names := slices.AppendSeq([]string{"goose_db_version", "goose_db_version_id_seq"}, maps.Keys(own))

	tx, err := pool.BeginTxx(ctx, &sql.TxOptions{Isolation: postgresDialect.write})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after a commit or on a dead connection
	// Take the lock, because concurrent changes to one table's privileges would make one replica fail.
	if _, err := tx.ExecContext(ctx, postgresDialect.lockMigrations); err != nil {
		return err
	}
	var revocations []string
	err = tx.SelectContext(ctx, &revocations, `
		SELECT DISTINCT format('REVOKE ALL ON %s FROM %I CASCADE', t.oid::regclass, r.rolname)
		FROM pg_class t, aclexplode(t.relacl) granted JOIN pg_roles r ON r.oid = granted.grantee
		WHERE t.relname = ANY($1) AND r.rolname = ANY($2) AND pg_table_is_visible(t.oid) AND pg_get_userbyid(t.relowner) = current_user`,
		pq.StringArray(names), pq.StringArray(dataAPIRoles))
	if err != nil {
		return err
	}
	for _, statement := range revocations {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return tx.Commit()
}
