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
		ctx, sent := t.Context(), For(database, []byte("a request"))
		claim := func(when string, wantState State, wantAnswer string) {
			t.Helper()
			state, answer, err := sent.Claim(ctx)
			assert.NoError(t, err)
			assert.Equal(t, "state "+when, state, wantState)
			assert.Equal(t, "answer "+when, string(answer), wantAnswer)
		}
		claim("at first", Claimed, "")
		assert.NoError(t, sent.Release(ctx))
		claim("after a refusal", Claimed, "")
		assert.NoError(t, sent.Complete(ctx, []byte("a secret")))
		assert.NoError(t, Prune(ctx, database, time.Now()))
		claim("once done", Done, "a secret")

		var stored string
		assert.NoError(t, database.GetContext(ctx, &stored, `SELECT id || answer FROM form_receipts`))
		assert.Lacks(t, stored, "a secret", "a request")

		assert.NoError(t, Prune(ctx, database, time.Now().Add(2*answerLifetime)))
		claim("after the answer has expired", Done, "")
		assert.NoError(t, Prune(ctx, database, time.Now().Add(2*lifetime)))
		claim("after the receipt has expired", Claimed, "")

		assert.NoError(t, exec(ctx, database, `UPDATE form_receipts SET sent_at = $1`, db.At(time.Now().Add(-2*patience))))
		claim("after a crash", Unknown, "")

		sent = For(database, []byte("another request"))
		claim("of another request", Claimed, "")
		assert.NoError(t, sent.Abandon(ctx))
		claim("after a failure", Unknown, "")
	})
}
