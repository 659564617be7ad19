package connection

import (
	"context"
	"errors"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// State is the health of a connection.
type State string

// The states.
const (
	Idle       State = "idle"
	Connecting State = "connecting"
	Connected  State = "connected"
	Failed     State = "failed"
)

// State returns the state of the key's connection, and the error if it is Failed. An open connection
// counts as Failed if its latest request failed, unless the server merely rejected that one call.
func (p *Pool) State(key Key) (State, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.tenants[key.Tenant][key]
	switch {
	case s == nil:
		return Idle, nil
	case s.err != nil:
		return Failed, s.err
	case s.conn == nil:
		return Connecting, nil
	}
	switch failure := s.conn.lastFailure.Load(); {
	case s.conn.ctx.Err() != nil:
		return Failed, context.Cause(s.conn.ctx)
	case failure != nil:
		return Failed, failure
	case s.conn.draining.Load():
		return Idle, nil
	}
	return Connected, nil
}

// callRejectedError wraps an error with which a healthy server rejected one call.
type callRejectedError struct{ error }

func (e callRejectedError) Unwrap() error { return e.error }

// recordOutcome updates the connection's health with the result of a request.
func (c *Conn) recordOutcome(ctx context.Context, err error) {
	if callerCanceled(ctx) {
		return
	}
	_, rejected := errors.AsType[callRejectedError](err)
	if failure, isFault := errors.AsType[*fault.Error](err); err == nil || rejected {
		c.lastFailure.Store(nil)
	} else if isFault {
		c.lastFailure.Store(failure)
	}
}

// callerCanceled reports whether ctx ended for any reason other than the target's timeout.
func callerCanceled(ctx context.Context) bool {
	_, timedOut := errors.AsType[timeoutError](context.Cause(ctx))
	return ctx.Err() != nil && !timedOut
}

// recordTest makes State reflect the outcome of UseOnce, whose connection is not in the pool.
func (p *Pool) recordTest(ctx context.Context, target *Target, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, failed := errors.AsType[*fault.Error](err)
	switch s := p.tenants[target.Tenant][target.Key]; {
	case s == nil:
		if failed && len(p.tenants[target.Tenant]) < maxSlotsPerTenant {
			p.add(&slot{target: target, cancel: func(error) {}, err: err, lastUsed: time.Now()})
		}
	case s.conn != nil && s.conn.ctx.Err() == nil:
		s.conn.recordOutcome(ctx, err)
	case err == nil && (s.conn != nil || s.err != nil):
		p.retire(s) // the server works again, so forget the failed slot
	}
}
