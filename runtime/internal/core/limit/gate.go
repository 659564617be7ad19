package limit

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// The fault codes of a Gate. The request had no effect, so the client can retry it.
const (
	CodeTooManyRequests   = "too_many_requests"
	CodeTooManyConcurrent = "too_many_concurrent_requests"
)

// Gate limits each key on the management API, and each user of the dashboard. The gateway token is
// not limited.
//
// Counting requests is not enough: a few expensive ones can occupy every core, and a few large ones
// can exhaust memory. So such requests are also queued per user, across all of the user's keys.
type Gate struct {
	meter        *Meter
	cpu, uploads *queues
}

// NewGate returns a Gate. If redis is not nil, requests are counted across replicas.
func NewGate(requestsPerMinute, concurrentRequests int, redis *Redis) *Gate {
	return &Gate{
		meter:   NewMeter("api", Limits{RequestsPerMinute: requestsPerMinute, Calls: concurrentRequests}, redis),
		cpu:     newQueues(max(runtime.GOMAXPROCS(0)/2, 1)),
		uploads: newQueues(1),
	}
}

// Count counts a request against the caller's rate limit only. Use it for work whose concurrency is
// limited elsewhere.
func (g *Gate) Count(p access.Principal) error {
	if p.Operator {
		return nil
	}
	if exceeded, wait := g.meter.CountRequest(Subject{p.TenantID, p.KeyID}, time.Now()); exceeded != "" {
		return fault.RateLimited(CodeTooManyRequests, wait, "you have made too many requests; wait a moment, and try again")
	}
	return nil
}

// Acquire counts a request, and holds one of the caller's slots until release is called.
func (g *Gate) Acquire(p access.Principal) (release func(), err error) {
	if err := g.Count(p); err != nil || p.Operator {
		return func() {}, err
	}
	slot, exceeded := g.meter.Acquire(Subject{p.TenantID, p.KeyID}, Call, time.Now())
	if exceeded != "" {
		return nil, fault.RateLimited(CodeTooManyConcurrent, time.Second, "you have too many requests in flight; wait for one to end")
	}
	return func() { g.meter.Release(slot, time.Now()) }, nil
}

// AcquireCPU waits for a CPU slot. One user's expensive requests may use at most half of the cores.
func (g *Gate) AcquireCPU(ctx context.Context, p access.Principal) (release func(), err error) {
	return g.wait(ctx, g.cpu, p)
}

// AcquireUpload waits until the user has no other large request body in memory.
func (g *Gate) AcquireUpload(ctx context.Context, p access.Principal) (release func(), err error) {
	return g.wait(ctx, g.uploads, p)
}

func (g *Gate) wait(ctx context.Context, qs *queues, p access.Principal) (release func(), err error) {
	if p.Operator {
		return func() {}, nil
	}
	return qs.wait(ctx, Subject{p.TenantID, cmp.Or(p.UserID, p.KeyID)})
}

// Sweep removes idle credentials.
func (g *Gate) Sweep(now time.Time) { g.meter.Sweep(now) }
