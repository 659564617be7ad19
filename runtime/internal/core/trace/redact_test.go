package trace_test

import (
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// privateTrace returns a trace with an error text and a personal path, started at this offset from now.
func privateTrace(p access.Principal, name string, from time.Duration) *trace.Trace {
	record := finished(p, trace.ChannelPublicMCP, name, trace.Failed)
	record.PersonalPaths, record.Error, record.StartedAt = trace.Paths{"diary.md"}, "no such note", db.At(time.Now().Add(from))
	return record
}

func namesWithText(t *testing.T, database *db.DB) (found []string) {
	t.Helper()
	assert.NoError(t, database.SelectContext(t.Context(), &found, `SELECT name FROM traces WHERE own_paths <> '' OR error <> '' ORDER BY id`))
	return found
}

func TestDeletingAMembersDataReachesTracesThatAreNotStoredYet(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, tenants, recorder := t.Context(), tenant.New(database, trace.Holding()), trace.NewRecorder(database)
		operator := tenanttest.New(t, database, "a")
		ann, bob := tenanttest.Member(t, database, operator, "ann", access.Member), tenanttest.Member(t, database, operator, "bob", access.Member)
		namesake := tenanttest.Member(t, database, tenanttest.New(t, database, "b"), "ann", access.Member)
		recorder.Record(privateTrace(ann, "stored", 0))
		assert.NoError(t, recorder.Flush(ctx))
		recorder.Record(privateTrace(ann, "queued", 0))
		recorder.Record(privateTrace(bob, "a colleague's", 0))
		recorder.Record(privateTrace(namesake, "another workspace's", 0))

		removal := assert.Must(tenants.RemoveMember(ctx, operator, "ann", tenant.RemovalOptions{DeleteData: true}))
		assert.Equal(t, "the traces counted", removal.Ended["traces_of_personal_notes"], 1)
		recorder.Record(privateTrace(ann, "slow to arrive", time.Minute))
		assert.NoError(t, recorder.Flush(ctx))

		tenanttest.Member(t, database, operator, "ann", access.Member)
		recorder.Record(privateTrace(ann, "held up until her return", -time.Minute))
		recorder.Record(privateTrace(ann, "after her return", time.Minute))
		assert.NoError(t, recorder.Flush(ctx))
		assert.DeepEqual(t, "the traces with text", namesWithText(t, database), []string{"a colleague's", "another workspace's", "after her return"})
	})
}

func TestABatchStoredDuringARedactionKeepsNoText(t *testing.T) {
	database := dbtest.Postgres(t)
	ctx, recorder, operator := t.Context(), trace.NewRecorder(database), tenanttest.New(t, database, "a")
	recorder.Record(privateTrace(tenanttest.Member(t, database, operator, "ann", access.Member), "queued", 0))

	var storing sync.WaitGroup
	flushed := make(chan error, 1)
	assert.NoError(t, database.Write(ctx, func(tx *db.Tx) error {
		err := trace.RedactUser(ctx, tx, operator.TenantID, "ann")
		storing.Go(func() { flushed <- recorder.Flush(ctx) })
		// Commit only once the batch has either been stored, or waits for this transaction.
		for waits := false; err == nil && !waits && len(flushed) == 0; time.Sleep(time.Millisecond) {
			err = database.GetContext(ctx, &waits, `
				SELECT EXISTS (SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid')`)
		}
		return err
	}))
	storing.Wait()
	assert.NoError(t, <-flushed)
	assert.DeepEqual(t, "the traces with text", namesWithText(t, database), nil)
}
