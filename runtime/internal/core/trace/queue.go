package trace

import (
	"context"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// maxQueued is the queue length at which Admit stops admitting calls.
	maxQueued = 16384
	// admitWait is how long a call waits for space in the queue while the database is slow but working.
	admitWait = 5 * time.Second
	// outageGrace is how long calls are still served while traces cannot be stored. It is longer
	// than a database failover, and limits how many traces a restart during an outage would lose.
	outageGrace = time.Minute
)

var (
	errQueueFull = &fault.Error{
		Kind: fault.KindUnavailable, Code: db.CodeUnreachable, RetryAfter: time.Second,
		Message: "the database has fallen behind with the traces of calls; try again shortly",
	}
	errNotStored = &fault.Error{
		Kind: fault.KindUnavailable, Code: db.CodeUnreachable, RetryAfter: time.Second,
		Message: "the database does not store the traces of calls; the server's log has the cause",
	}
)

// A queue holds the traces that are waiting to be stored. It applies backpressure before a call
// starts, because a call that has already run cannot be refused, and must have its trace stored.
type queue struct {
	mu     sync.Mutex
	traces []*Trace
	// overflowIDs holds, while the queue is full, the trace id under which similar refusals are counted.
	overflowIDs map[refusalKey]string

	flushErr     error // the last flush's error, in a form that callers may see
	failingSince time.Time
	changed      chan struct{} // created by the first waiter; closed to wake all waiters
}

type refusalKey struct{ tenantID, keyID, channel, name, reason string }

func (q *queue) admit(ctx context.Context) error {
	changed, err := q.check()
	if changed == nil {
		return err
	}
	for timeout := time.After(admitWait); changed != nil; changed, err = q.check() {
		select {
		case <-changed:
		case <-timeout:
			return errQueueFull
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// check decides whether a call may start. If it returns a channel, wait on it and then check again.
func (q *queue) check() (changed <-chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	full := len(q.traces) >= maxQueued
	if q.flushErr != nil && (full || time.Since(q.failingSince) > outageGrace) {
		return nil, q.flushErr
	}
	if !full {
		return nil, nil
	}
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed, nil
}

// add queues t and returns true, even past maxQueued. The exception is a refusal while the queue is full:
// refusals bypass Admit, so nothing else limits them. add gives such a refusal the id of the first similar
// one and returns false, and the caller counts t under that id.
func (q *queue) add(t *Trace) (added bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.traces) < maxQueued || t.Status != Refused {
		q.traces = append(q.traces, t)
		return true
	}
	if q.overflowIDs == nil {
		q.overflowIDs = map[refusalKey]string{}
	}
	key := refusalKey{t.TenantID, t.KeyID, t.Channel, t.Name, t.Reason}
	if q.overflowIDs[key] == "" {
		q.overflowIDs[key] = t.ID
	}
	t.ID = q.overflowIDs[key]
	return false
}

func (q *queue) take() []*Trace {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.traces
	q.traces, q.overflowIDs = nil, nil
	q.wake()
	return taken
}

func (q *queue) setFlushResult(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.flushErr == nil {
		q.failingSince = time.Now()
	}
	switch {
	case err == nil:
		q.flushErr = nil
	case db.IsUnavailable(err):
		q.flushErr, _ = db.ToFault(err)
	default:
		q.flushErr = errNotStored
	}
	q.wake()
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *queue) lastError() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.flushErr
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.traces)
}
