package faults

import (
	"database/sql"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// The test has a server of its own, since roles are shared by all of a server's databases.
func TestSupabasesDataAPIReachesNoTableOfOurs(t *testing.T) {
	t.Parallel()
	dsn := startCluster(t).dsn
	runSQL(t, dsn, `
		CREATE ROLE anon; CREATE ROLE authenticated; CREATE ROLE service_role;
		ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO anon, authenticated, service_role;
		ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON SEQUENCES TO anon, authenticated, service_role;
		CREATE TABLE todos (title TEXT);
		CREATE SCHEMA shop; CREATE TABLE shop.members (name TEXT); GRANT SELECT ON shop.members TO anon`)
	database := assert.Must(sql.Open("postgres", dsn))
	defer database.Close()
	openTo := func(role string) (tables string) {
		assert.NoError(t, database.QueryRow(`
			SELECT string_agg(DISTINCT t.oid::regclass::text, ' ' ORDER BY t.oid::regclass::text)
			FROM pg_class t, aclexplode(t.relacl) WHERE grantee = to_regrole($1)`, role).Scan(&tables))
		return tables
	}

	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Env: outageSettings(dsn)})
	assert.Equal(t, "open to anon", openTo("anon"), "shop.members todos")
	assert.Equal(t, "open to authenticated", openTo("authenticated"), "todos")
	assert.Contains(t, openTo("service_role"), "memory_documents")

	// A start revokes the privileges even when it has nothing to migrate.
	runSQL(t, dsn, `GRANT SELECT ON memory_documents, spans TO authenticated; ALTER TABLE spans OWNER TO service_role`)
	in.Runtimes[0].Stop()
	in.Runtimes[0].Start()
	assert.Equal(t, "open to authenticated", openTo("authenticated"), "spans todos")
}
