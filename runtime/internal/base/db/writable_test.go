package db

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestAReadOnlySQLiteIsNoticedWithNoRequestAndRecovers(t *testing.T) {
	database := assert.Must(Open(t.Context(), "", t.TempDir()))
	defer database.Close()

	database.writers.MustExec(`PRAGMA query_only = 1`)
	database.recheckWritable(t.Context())
	told, _ := ToFault(database.Writable())
	assert.Equal(t, "the cause", told.Code, CodeReadOnly)

	database.writers.MustExec(`PRAGMA query_only = 0`)
	failure := database.health.last.Load()
	failure.at = failure.at.Add(-recoveryDelay)
	database.recheckWritable(t.Context())
	assert.NoError(t, database.Writable())
}
