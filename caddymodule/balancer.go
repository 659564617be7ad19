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

// A balancer gives calls to the runtimes in turn. It moves on to another only
// when it cannot connect, that is, before anything was sent.
type balancer struct {
	upstreams atomic.Pointer[[]*upstream] // replaced whole, so that a call takes no lock
	turn      atomic.Uint64
	log       *zap.Logger

	mu      sync.Mutex
	entries [][]*upstream // what each configured address now stands for
}

func newBalancer(ctx context.Context, addresses []Address, log *zap.Logger) *balancer {
	b := &balancer{log: log}
	for _, address := range addresses {
		b.entries = append(b.entries, []*upstream{{address: address, log: log}})
	}
	b.publish(ctx)
	for i, address := range addresses {
		if address.hasName() {
			go b.follow(ctx, i, address)
		}
	}
	return b
}

// publish makes the entries the runtimes that take calls, and looks after each
// until it is replaced or ctx ends.
func (b *balancer) publish(ctx context.Context) {
	all := slices.Concat(b.entries...)
	b.upstreams.Store(&all)
	for _, u := range all {
		if u.stop == nil {
			var tending context.Context
			tending, u.stop = context.WithCancel(ctx)
			go u.tend(tending, b.probing)
		}
	}
}

// probing is false for a lone runtime, as there is nothing to choose.
func (b *balancer) probing() bool { return len(*b.upstreams.Load()) > 1 }

// connect returns a connection to the next runtime that accepts one.
func (b *balancer) connect(ctx context.Context) (*conn, error) {
	var room [8]*upstream
	candidates := b.candidates(room[:0])
	for _, u := range candidates {
		c, err := u.connect(ctx)
		// A draining runtime still accepts connections, so where there are probes
		// only they bring a runtime back.
		if err != nil || len(candidates) == 1 {
			u.report(ctx, err)
		}
		if err == nil {
			return c, nil
		}
	}
	return nil, errNoRuntime
}

// candidates appends the runtimes to list in the order to try them. Those that
// seem down come last rather than not at all: one may be back already, and an
// unready runtime's own answer says more than the gateway's would.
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
		first := b.turn.Add(1) % uint64(len(list))
		list[0], list[first] = list[first], list[0]
	}
	return append(list, down...)
}
