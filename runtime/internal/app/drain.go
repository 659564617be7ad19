package app

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// drainNotice is how long a stopping runtime fails /readyz while it still takes
// work, so that no call fails. The gateway asks twice in that time.
const drainNotice = time.Second

var errDraining = fault.New(fault.KindUnavailable, "draining", "this runtime is shutting down; try again shortly")

// A drain lets a runtime stop taking work while it finishes what it has, and
// still tell those who ask how it is.
type drain struct {
	requests sync.RWMutex // read-locked by each request in flight, and locked for good to refuse more
	begun    atomic.Bool
	watched  atomic.Bool // something has asked /readyz, and so will heed it
}

func (d *drain) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Behind an address that replicas share, only a new connection finds another one.
		if d.begun.Load() {
			w.Header().Set("Connection", "close")
		}
		switch r.URL.Path {
		case "/health":
		case "/readyz":
			d.watched.Store(true)
			if d.begun.Load() {
				httpx.Fail(w, errDraining)
				return
			}
		default:
			if !d.requests.TryRLock() {
				httpx.Fail(w, errDraining)
				return
			}
			defer d.requests.RUnlock()
		}
		next.ServeHTTP(w, r)
	})
}

// begin gives notice and then refuses new work. It returns a channel that is
// closed when the last request has ended.
func (d *drain) begin(ctx context.Context, server *http.Server) (idle <-chan struct{}) {
	d.begun.Store(true)
	if d.watched.Load() {
		notice, cancel := context.WithTimeout(ctx, drainNotice)
		defer cancel()
		<-notice.Done()
	}
	// Idle connections would each get a refusal. Closed any sooner, a busy one could lose a request.
	server.SetKeepAlivesEnabled(false)
	return finished(d.requests.Lock)
}

// finished runs wait, and closes the channel when it has returned.
func finished(wait func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		wait()
		close(done)
	}()
	return done
}

// await waits until done is closed or ctx ends.
func await(ctx context.Context, done <-chan struct{}) {
	select {
	case <-done:
	case <-ctx.Done():
	}
}
