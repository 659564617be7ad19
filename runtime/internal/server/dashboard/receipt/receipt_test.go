package receipt

import (
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestALaterCopyLearnsWhatBecameOfTheFirst(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		ctx, rcpt := t.Context(), For(database, []byte("a request"))
		claim := func(when string, wantState State, wantResponse string) {
			t.Helper()
			state, response, err := rcpt.Claim(ctx)
			assert.NoError(t, err)
			assert.Equal(t, "state "+when, state, wantState)
			assert.Equal(t, "answer "+when, string(response), wantResponse)
		}
		claim("at first", Claimed, "")
		assert.NoError(t, rcpt.Release(ctx))
		claim("after a refusal", Claimed, "")
		assert.NoError(t, rcpt.Complete(ctx, []byte("a secret")))
		assert.NoError(t, Prune(ctx, database, time.Now()))
		claim("once done", Done, "a secret")

		var stored string
		assert.NoError(t, database.GetContext(ctx, &stored, `SELECT id || answer FROM form_receipts`))
		assert.Lacks(t, stored, "a secret", "a request")

		assert.NoError(t, Prune(ctx, database, time.Now().Add(2*responseTTL)))
		claim("after the answer has expired", Done, "")
		assert.NoError(t, Prune(ctx, database, time.Now().Add(2*receiptTTL)))
		claim("after the receipt has expired", Claimed, "")

		assert.NoError(t, exec(ctx, database, `UPDATE form_receipts SET sent_at = $1`, db.At(time.Now().Add(-2*maxWait))))
		claim("after a crash", Unknown, "")

		rcpt = For(database, []byte("another request"))
		claim("of another request", Claimed, "")
		assert.NoError(t, rcpt.Abandon(ctx))
		claim("after a failure", Unknown, "")
	})
}
