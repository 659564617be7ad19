package caddymodule

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
)

var errNoRuntime = errors.New("no runtime accepts connections")

// A balancer spreads calls over the runtimes, round-robin. It tries another runtime only when it
// cannot connect, that is, before any of the request was sent.
type balancer struct {
	upstreams atomic.Pointer[[]*upstream] // replaced whole, so that a call takes no lock
	next      atomic.Uint64
	log       *zap.Logger

	mu      sync.Mutex
	entries [][]*upstream // for each configured address, the runtimes that it resolves to
}

func newBalancer(ctx context.Context, addresses []Address, log *zap.Logger) *balancer {
	b := &balancer{log: log}
	for _, address := range addresses {
		b.entries = append(b.entries, []*upstream{{address: address, log: log}})
	}
	b.publish(ctx)
	for i, address := range addresses {
		if address.hasHostName() {
			go b.watchDNS(ctx, i, address)
		}
	}
	return b
}

// publish makes the upstreams in b.entries available to calls. It starts a maintain goroutine for
// each new one, which runs until the upstream is removed or ctx ends.
func (b *balancer) publish(ctx context.Context) {
	all := slices.Concat(b.entries...)
	b.upstreams.Store(&all)
	for _, u := range all {
		if u.stop == nil {
			var maintainCtx context.Context
			maintainCtx, u.stop = context.WithCancel(ctx)
			go u.maintain(maintainCtx, b.shouldProbe)
		}
	}
}

// shouldProbe is false for a single runtime, because there is no other to choose.
func (b *balancer) shouldProbe() bool { return len(*b.upstreams.Load()) > 1 }

// connect returns a connection to the next runtime that accepts one.
func (b *balancer) connect(ctx context.Context) (*conn, error) {
	var buf [8]*upstream
	candidates := b.candidates(buf[:0])
	for _, u := range candidates {
		c, err := u.connect(ctx)
		// A draining runtime still accepts connections, so a successful dial does not prove it
		// ready. With several runtimes, only a probe can mark one as up again.
		if err != nil || len(candidates) == 1 {
			u.recordHealth(ctx, err)
		}
		if err == nil {
			return c, nil
		}
	}
	return nil, errNoRuntime
}

// candidates appends the runtimes to list in the order to try them. Runtimes marked down are tried
// last, not skipped: one may have recovered, and an unready runtime's own error tells the client
// more than the gateway's would.
func (b *balancer) candidates(list []*upstream) []*upstream {
	var down []*upstream
	for _, u := range *b.upstreams.Load() {
		if u.down.Load() {
			down = append(down, u)
		} else {
			list = append(list, u)
		}
	}
	if len(list) > 1 {
		first := b.next.Add(1) % uint64(len(list))
		list[0], list[first] = list[first], list[0]
	}
	return append(list, down...)
}
