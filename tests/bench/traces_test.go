package bench

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"time"

	"github.com/dewee-mcp/dewee/tests/harness"
)

// A history describes past traces. They are written directly to the database, since real calls cannot be
// backdated. Each hour has the same calls. A tenth are not public, 2% failed, and 1% were public and refused.
type history struct{ traces, hours, members int }

func memberName(i int) string { return fmt.Sprintf("member-%d@example.test", i) }

// storeIn writes the history to the instance's database. The instance must be stopped.
func (h history) storeIn(in *harness.Instance) error {
	driver, dsn, hex := "postgres", in.DSN, "lpad(to_hex(%s), %d, '0')"
	if dsn == "" {
		driver, hex = "sqlite", "printf('%%0%[2]dx', %[1]s)"
		dsn = filepath.Join(in.DataDir, "dewee.db") + "?_pragma=synchronous(off)&_pragma=cache_size(-200000)"
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1) // a temporary table belongs to its connection
	statements := h.statements(func(expression string, digits int) string { return fmt.Sprintf(hex, expression, digits) })
	if driver == "postgres" {
		statements = append(statements, "VACUUM ANALYZE traces, trace_counts") // as autovacuum would have by then
	}
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return fmt.Errorf("%w in %s", err, statement)
		}
	}
	return nil
}

// statements returns the SQL that stores the traces, and the counts that the runtime would have kept for them.
func (h history) statements(hex func(expression string, digits int) string) []string {
	const hour, minute = 3_600_000, 60_000
	statements := []string{fmt.Sprintf(`
		CREATE TEMPORARY TABLE calls AS
		WITH RECURSIVE numbers (n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < %[1]d)
		SELECT id AS tenant_id, n * %[2]d / %[1]d AS at, '-7000-8000-' || %[3]s AS suffix,
			'member-' || (n %% %[4]d) || '@example.test' AS user_id,
			CASE WHEN n %% 101 = 0 OR n %% 41 > 3 THEN 'mcp_public' WHEN n %% 41 = 0 THEN 'workflow' WHEN n %% 41 = 1 THEN 'api'
				WHEN n %% 41 = 2 THEN 'dashboard' ELSE 'mcp_workspace' END AS channel,
			CASE WHEN n %% 3 = 0 THEN 'memory_search' ELSE 'memory_get' END AS name,
			CASE n %% 101 WHEN 0 THEN 'refused' WHEN 1 THEN 'error' WHEN 2 THEN 'error' ELSE 'completed' END AS status,
			CASE n %% 101 WHEN 0 THEN 'credential_revoked' ELSE '' END AS reason, 'goclaw_0000000' || n %% 3 AS key_prefix
		FROM numbers, tenants WHERE slug = 'default'`, max(h.traces/h.hours, 1), hour, hex("n", 12), h.members)}
	addCounts := func(start, width int64) {
		for _, user := range []string{"''", "user_id"} {
			statements = append(statements, fmt.Sprintf(`
				INSERT INTO trace_counts (tenant_id, user_id, start, channel, name, width, calls, errors, refusals, log_duration)
				SELECT tenant_id, %[1]s, %[2]d + at - at %% %[3]d, channel, name, %[3]d, COUNT(*), COUNT(*) FILTER (WHERE status = 'error'),
					COUNT(*) FILTER (WHERE status = 'refused'), 6908 * COUNT(*) FILTER (WHERE status <> 'refused')
				FROM calls GROUP BY 1, 2, 3, 4, 5`, user, start, width))
		}
	}
	thisHour := time.Now().Truncate(time.Hour).UnixMilli()
	for ago := int64(h.hours); ago > 0; ago-- {
		start := thisHour - ago*hour
		at := fmt.Sprintf("(%d + at)", start)
		statements = append(statements, fmt.Sprintf(`
			INSERT INTO traces (tenant_id, id, channel, name, status, reason, agent_id, user_id, key_id, key_prefix,
				address, client, paths, own_paths, error, attempts, started_at, duration_us)
			SELECT tenant_id, %s || '-' || %s || suffix, channel, name, status, reason, '', user_id, '', key_prefix,
				'192.0.2.1', 'a client/1.0', 'ops/deploy.md', '', '', 1, %s, 1000
			FROM calls`, hex(at+" / 65536", 8), hex(at+" % 65536", 4), at))
		if addCounts(start, hour); ago == 1 {
			addCounts(start, minute)
		}
	}
	return statements
}
