package trace

import (
	"database/sql/driver"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func fullRecorder() *Recorder {
	r := NewRecorder(nil)
	for range maxQueued {
		r.Record(&Trace{Status: Completed})
	}
	return r
}

func TestACallWaitsALittleForADatabaseThatIsBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fullRecorder()
		assert.Equal(t, "with no progress", r.Admit(t.Context()), error(errQueueFull))
		time.AfterFunc(admitWait/2, func() { r.queue.take() })
		assert.NoError(t, r.Admit(t.Context()))
	})
}

func TestCallsOutlastAShortOutageAndAreRefusedInALongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := NewRecorder(nil)
		for range outageGrace / retryInterval {
			r.queue.setFlushResult(driver.ErrBadConn)
			time.Sleep(retryInterval)
			assert.NoError(t, r.Admit(t.Context()))
		}
		time.Sleep(retryInterval)
		assert.Equal(t, "refused", db.IsUnavailable(r.Admit(t.Context())), true)
		r.queue.setFlushResult(nil)
		assert.NoError(t, r.Admit(t.Context()))
	})
}

func TestAFullQueueRefusesAtOnceWhileNothingIsStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := fullRecorder(), time.Now()
		r.queue.setFlushResult(errors.New("a cause that callers must not see"))
		err := r.Admit(t.Context())
		assert.Equal(t, "unavailable", fault.Is(err, fault.KindUnavailable), true)
		assert.Lacks(t, err.Error(), "must not see")
		assert.Equal(t, "the wait", time.Since(began), 0)
	})
}

func TestAFullQueueKeepsCallsThatRanAndCountsRefusals(t *testing.T) {
	r := fullRecorder()
	r.Record(&Trace{Status: Completed})
	for range 1000 {
		r.Record(&Trace{ID: db.NewID(), KeyID: "revoked", Status: Refused, Attempts: 1})
	}
	assert.Equal(t, "queued", r.QueueLen(), maxQueued+1)
	assert.Equal(t, "traces of refusals", len(r.attempts), 1)
	for _, counted := range r.attempts {
		assert.Equal(t, "attempts", counted.Attempts, 1000)
	}
}
