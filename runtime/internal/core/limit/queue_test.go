package limit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestAPersonsUploadsTakeTurnsWhicheverKeySendsThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate, finish := NewGate(1, 1, nil), make(chan struct{})
		var running atomic.Int32
		upload := func(p access.Principal) {
			done, err := gate.AcquireUpload(t.Context(), p)
			if err != nil {
				t.Error(err)
				return
			}
			running.Add(1)
			<-finish
			running.Add(-1)
			done()
		}
		for _, key := range []string{"a", "b", "c"} {
			go upload(access.Principal{TenantID: "one", UserID: "eager", KeyID: key})
		}
		synctest.Wait()
		assert.Equal(t, "uploads of one person", running.Load(), 1)

		go upload(access.Principal{TenantID: "one", UserID: "other", KeyID: "d"})
		go upload(access.Operator("one"))
		go upload(access.Operator("one"))
		synctest.Wait()
		assert.Equal(t, "with another person's and the operator's", running.Load(), 4)

		left, leave := context.WithCancel(t.Context())
		leave()
		if _, err := gate.AcquireUpload(left, access.Principal{TenantID: "one", UserID: "eager"}); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller who left got %v", err)
		}

		close(finish)
		synctest.Wait()
		assert.Equal(t, "queues left", len(gate.uploads.bySubject), 0)
	})
}
