package connection

import (
	"context"
	"errors"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// State is how a connection stands.
type State string

// The states.
const (
	Idle       State = "idle"
	Connecting State = "connecting"
	Connected  State = "connected"
	Failed     State = "failed"
)

// State says how a key's connection stands, and why if it failed. An open
// connection has failed for as long as its latest request has.
func (p *Pool) State(key Key) (State, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.tenants[key.Tenant][key]
	switch {
	case held == nil:
		return Idle, nil
	case held.err != nil:
		return Failed, held.err
	case held.conn == nil:
		return Connecting, nil
	}
	switch failure := held.conn.lastFailure.Load(); {
	case held.conn.life.Err() != nil:
		return Failed, context.Cause(held.conn.life)
	case failure != nil:
		return Failed, failure
	case held.conn.spent.Load():
		return Idle, nil
	}
	return Connected, nil
}

// toolRefusalError is an error that a working server gave as its answer to one call.
type toolRefusalError struct{ error }

func (e toolRefusalError) Unwrap() error { return e.error }

// recordOutcome keeps what a request's result says about the server's health.
func (c *Conn) recordOutcome(ctx context.Context, err error) {
	if callerLeft(ctx) {
		return
	}
	_, answered := errors.AsType[toolRefusalError](err)
	if failure, isFault := errors.AsType[*fault.Error](err); err == nil || answered {
		c.lastFailure.Store(nil)
	} else if isFault {
		c.lastFailure.Store(failure)
	}
}

// callerLeft reports whether ctx has ended for a reason other than the server's own timeout.
func callerLeft(ctx context.Context) bool {
	_, late := errors.AsType[lateError](context.Cause(ctx))
	return ctx.Err() != nil && !late
}

// recordTest makes State agree with the outcome of a connection that was made only as a test.
func (p *Pool) recordTest(ctx context.Context, target *Target, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, failed := errors.AsType[*fault.Error](err)
	switch held := p.tenants[target.Tenant][target.Key]; {
	case held == nil:
		if failed && len(p.tenants[target.Tenant]) < maxTenantsPlaces {
			p.list(&place{target: target, end: func(error) {}, err: err, lastUsed: time.Now()})
		}
	case held.conn != nil && held.conn.life.Err() == nil:
		held.conn.recordOutcome(ctx, err)
	case err == nil && (held.conn != nil || held.err != nil):
		p.retire(held) // its failure is over
	}
}
