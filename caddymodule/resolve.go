package caddymodule

import (
	"context"
	"net"
	"slices"
	"time"
)

const resolveInterval = time.Second

// follow makes every address of an entry's host name a runtime of its own, until
// ctx ends. That is how Compose, Fly.io and headless services present replicas.
func (b *balancer) follow(ctx context.Context, entry int, named Address) {
	host, _, _ := net.SplitHostPort(named.Address)
	for {
		bounded, cancel := context.WithTimeout(ctx, dialTimeout)
		ips, _ := net.DefaultResolver.LookupHost(bounded, host) // a call that then dials the name reports the failure
		cancel()
		b.update(ctx, entry, named, ips)
		select {
		case <-ctx.Done():
			return
		case <-time.After(resolveInterval):
		}
	}
}

// update gives an entry the runtimes at these IP addresses. Those that it had already keep their connections.
func (b *balancer) update(ctx context.Context, entry int, named Address, ips []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.entries[entry]
	if len(ips) == 0 && slices.ContainsFunc(before, (*upstream).isUp) {
		return // a failing name server must not take runtimes that answer
	}
	// A lone runtime is dialled by name, which finds it at once if it moves.
	addresses := []Address{named}
	if len(ips) > 1 {
		_, port, _ := net.SplitHostPort(named.Address)
		addresses = nil
		for _, ip := range slices.Compact(slices.Sorted(slices.Values(ips))) {
			addresses = append(addresses, Address{"tcp", net.JoinHostPort(ip, port)})
		}
	}
	after := make([]*upstream, len(addresses))
	for i, address := range addresses {
		if kept := slices.IndexFunc(before, func(u *upstream) bool { return u.address == address }); kept >= 0 {
			after[i] = before[kept]
			continue
		}
		after[i] = &upstream{address: address, log: b.log}
		after[i].down.Store(true) // until it passes a probe: a runtime accepts connections while it still starts
	}
	b.entries[entry] = after
	b.publish(ctx)
	for _, u := range before {
		if !slices.Contains(after, u) {
			u.stop()
		}
	}
}
