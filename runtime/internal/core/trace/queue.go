package trace

import (
	"context"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// queueLength is how many traces may wait before no more calls are admitted.
	queueLength = 16384
	// admitWait is how long a call waits for room while the database is only slow.
	admitWait = 5 * time.Second
	// outageGrace is how long calls are served while their traces cannot be stored. It
	// outlasts a failover, and bounds what a restart during the outage would lose.
	outageGrace = time.Minute
)

var (
	errBehind = &fault.Error{
		Kind: fault.KindUnavailable, Code: db.CodeUnreachable, RetryAfter: time.Second,
		Message: "the database has fallen behind with the traces of calls; try again shortly",
	}
	errNotStored = &fault.Error{
		Kind: fault.KindUnavailable, Code: db.CodeUnreachable, RetryAfter: time.Second,
		Message: "the database does not store the traces of calls; the server's log has the cause",
	}
)

// A queue holds the traces that wait to be stored. Calls are held back before they
// start, because one that has run can be neither refused nor left without its trace.
type queue struct {
	mu     sync.Mutex
	traces []*Trace
	// repeated has the id under which each kind of refusal is counted while the queue is full.
	repeated map[refusal]string

	failure      error // of the last flush, as callers are told it
	failingSince time.Time
	changed      chan struct{} // made by the first caller to wait, and closed for all of them
}

type refusal struct{ tenantID, keyID, channel, name, reason string }

func (q *queue) admit(ctx context.Context) error {
	changed, err := q.check()
	if changed == nil {
		return err
	}
	for patience := time.After(admitWait); changed != nil; changed, err = q.check() {
		select {
		case <-changed:
		case <-patience:
			return errBehind
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// check returns a channel if the caller must wait on it, and then ask again.
func (q *queue) check() (changed <-chan struct{}, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	full := len(q.traces) >= queueLength
	if q.failure != nil && (full || time.Since(q.failingSince) > outageGrace) {
		return nil, q.failure
	}
	if !full {
		return nil, nil
	}
	if q.changed == nil {
		q.changed = make(chan struct{})
	}
	return q.changed, nil
}

// add takes any trace but a refusal that finds the queue full: nothing admits those, so
// there is no end to them. It gives that one the id of the first like it, to be counted under.
func (q *queue) add(t *Trace) (added bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.traces) < queueLength || t.Status != Refused {
		q.traces = append(q.traces, t)
		return true
	}
	if q.repeated == nil {
		q.repeated = map[refusal]string{}
	}
	kind := refusal{t.TenantID, t.KeyID, t.Channel, t.Name, t.Reason}
	if q.repeated[kind] == "" {
		q.repeated[kind] = t.ID
	}
	t.ID = q.repeated[kind]
	return false
}

func (q *queue) take() []*Trace {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken := q.traces
	q.traces, q.repeated = nil, nil
	q.wake()
	return taken
}

// report takes the outcome of a flush.
func (q *queue) report(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure == nil {
		q.failingSince = time.Now()
	}
	switch {
	case err == nil:
		q.failure = nil
	case db.IsUnavailable(err):
		q.failure, _ = db.Explain(err)
	default:
		q.failure = errNotStored
	}
	q.wake()
}

func (q *queue) wake() {
	if q.changed != nil {
		close(q.changed)
		q.changed = nil
	}
}

func (q *queue) lastFailure() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failure
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.traces)
}
