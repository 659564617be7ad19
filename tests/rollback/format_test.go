package rollback

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestGoingBackToBeforeAnUpgradeIsNamed(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{
		// Admission still works in this case, so only the schema version reveals the problem.
		"the last migration":            `DELETE FROM goose_db_version WHERE version_id = (SELECT MAX(version_id) FROM goose_db_version)`,
		"a column that admission reads": `ALTER TABLE agents DROP COLUMN memory_stamp; DELETE FROM goose_db_version WHERE version_id > 11`,
	} {
		t.Run(name, func(t *testing.T) {
			in := harness.Start(t, harness.Options{Layout: harness.Serve, Postgres: true})
			operator, restore := in.Operator(), dump(t, in)
			postgresTool(t, "psql", "--command", change, in.DSN).MustRun(t)

			harness.Eventually(t, "/readyz names the cause", func() bool {
				ready := operator.Get("/readyz")
				return ready.Status == http.StatusServiceUnavailable && strings.Contains(ready.Body, "database_wrong_format")
			})
			doctor := in.CLI("doctor").Run(t)
			assert.Equal(t, "doctor's exit code", doctor.ExitCode, 1)
			assert.Contains(t, doctor.Stdout, "not in this release's format", "restart the runtime")

			restore()
			harness.Eventually(t, "the runtime is ready", func() bool { return operator.Get("/readyz").Status == http.StatusOK })
			write(operator, "first", "kept")
		})
	}
}
