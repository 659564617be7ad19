package limit

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// The codes of a Gate's refusals. Nothing was done, so the request can be sent again.
const (
	CodeTooOften      = "too_many_requests"
	CodeTooManyAtOnce = "too_many_concurrent_requests"
)

// Gate limits what one key asks of the management API, and one person of the
// dashboard. The gateway token passes freely.
//
// Counting requests is not enough, since a few costly ones fill every core, and
// a few large ones the memory. So a person's costly requests also wait for one
// another, whichever of their keys sent them.
type Gate struct {
	meter            *Meter
	cores, uploading *queues
}

// NewGate returns a gate that, given a Redis, counts requests across replicas.
func NewGate(requestsPerMinute, concurrentRequests int, redis *Redis) *Gate {
	return &Gate{
		meter:     NewMeter("api", Allowance{RequestsPerMinute: requestsPerMinute, Calls: concurrentRequests}, redis),
		cores:     newQueues(max(runtime.GOMAXPROCS(0)/2, 1)),
		uploading: newQueues(1),
	}
}

// Count counts a request against the caller's rate. It is for work whose number
// in flight is limited elsewhere.
func (g *Gate) Count(p access.Principal) error {
	if p.Operator {
		return nil
	}
	if spent, wait := g.meter.Request(Spender{p.TenantID, p.KeyID}, time.Now()); spent != "" {
		return fault.RateLimited(CodeTooOften, wait, "you have made too many requests; wait a moment, and try again")
	}
	return nil
}

// Enter counts a request, and holds one of the caller's slots until leave is called.
func (g *Gate) Enter(p access.Principal) (leave func(), err error) {
	if err := g.Count(p); err != nil || p.Operator {
		return func() {}, err
	}
	slot, spent := g.meter.Begin(Spender{p.TenantID, p.KeyID}, Call, time.Now())
	if spent != "" {
		return nil, fault.RateLimited(CodeTooManyAtOnce, time.Second, "you have too many requests in flight; wait for one to end")
	}
	return func() { g.meter.End(slot, time.Now()) }, nil
}

// Compute waits until the person's other costly requests leave a core of their half free.
func (g *Gate) Compute(ctx context.Context, p access.Principal) (done func(), err error) {
	return g.wait(ctx, g.cores, p)
}

// Upload waits until the person has no other large body in memory.
func (g *Gate) Upload(ctx context.Context, p access.Principal) (done func(), err error) {
	return g.wait(ctx, g.uploading, p)
}

func (g *Gate) wait(ctx context.Context, in *queues, p access.Principal) (done func(), err error) {
	if p.Operator {
		return func() {}, nil
	}
	return in.wait(ctx, Spender{p.TenantID, cmp.Or(p.UserID, p.KeyID)})
}

// Sweep forgets idle credentials.
func (g *Gate) Sweep(now time.Time) { g.meter.Sweep(now) }
