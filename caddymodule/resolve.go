package caddymodule

import (
	"context"
	"net"
	"slices"
	"time"
)

const resolveInterval = time.Second

// watchDNS resolves an entry's host name until ctx ends, and treats each IP address as a separate
// runtime. That is how Compose, Fly.io and headless services expose replicas.
func (b *balancer) watchDNS(ctx context.Context, entry int, configured Address) {
	host, _, _ := net.SplitHostPort(configured.Address)
	for {
		lookupCtx, cancel := context.WithTimeout(ctx, dialTimeout)
		ips, _ := net.DefaultResolver.LookupHost(lookupCtx, host) // a later dial by name reports the failure
		cancel()
		b.updateEntry(ctx, entry, configured, ips)
		select {
		case <-ctx.Done():
			return
		case <-time.After(resolveInterval):
		}
	}
}

// updateEntry sets an entry's runtimes to those at ips. Runtimes that stay keep their connections.
func (b *balancer) updateEntry(ctx context.Context, entry int, configured Address, ips []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	previous := b.entries[entry]
	if len(ips) == 0 && slices.ContainsFunc(previous, (*upstream).isUp) {
		return // a DNS failure must not remove runtimes that are up
	}
	// A single runtime is dialled by name, so that a change of its address takes effect at once.
	addresses := []Address{configured}
	if len(ips) > 1 {
		_, port, _ := net.SplitHostPort(configured.Address)
		addresses = nil
		for _, ip := range slices.Compact(slices.Sorted(slices.Values(ips))) {
			addresses = append(addresses, Address{"tcp", net.JoinHostPort(ip, port)})
		}
	}
	current := make([]*upstream, len(addresses))
	for i, address := range addresses {
		if kept := slices.IndexFunc(previous, func(u *upstream) bool { return u.address == address }); kept >= 0 {
			current[i] = previous[kept]
			continue
		}
		current[i] = &upstream{address: address, log: b.log}
		current[i].down.Store(true) // until it passes a probe: a runtime accepts connections before it is ready
	}
	b.entries[entry] = current
	b.publish(ctx)
	for _, u := range previous {
		if !slices.Contains(current, u) {
			u.stop()
		}
	}
}
