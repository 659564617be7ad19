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

// drainNotice is how long a stopping runtime fails /readyz while it still takes requests.
// A gateway with several runtimes probes twice in that time, so it has turned to the others
// before this runtime refuses a request.
const drainNotice = time.Second

var errDraining = fault.New(fault.KindUnavailable, "draining", "this runtime is shutting down; try again shortly")

// A drain lets a runtime refuse new requests while it finishes those in flight.
// /health and /readyz keep answering.
type drain struct {
	requests sync.RWMutex // read-locked by each request in flight; start write-locks it and never unlocks
	begun    atomic.Bool
	watched  atomic.Bool // something checks /readyz, so it is worth waiting drainNotice
}

func (d *drain) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Behind a load balancer, a client reaches another replica only on a new connection.
		if d.begun.Load() {
			w.Header().Set("Connection", "close")
		}
		switch r.URL.Path {
		case "/health":
		case "/readyz":
			d.watched.Store(true)
			if d.begun.Load() {
				httpx.WriteFault(w, errDraining)
				return
			}
		default:
			if !d.requests.TryRLock() {
				httpx.WriteFault(w, errDraining)
				return
			}
			defer d.requests.RUnlock()
		}
		next.ServeHTTP(w, r)
	})
}

// start makes /readyz fail, waits drainNotice if anything has probed /readyz, and then refuses
// new requests. It returns a channel that is closed when the last request has ended.
func (d *drain) start(ctx context.Context, server *http.Server) (idle <-chan struct{}) {
	d.begun.Store(true)
	if d.watched.Load() {
		notice, cancel := context.WithTimeout(ctx, drainNotice)
		defer cancel()
		<-notice.Done()
	}
	// Close idle connections, whose next request would be refused. Doing so before
	// the notice could close one just as a client sends a request on it.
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
