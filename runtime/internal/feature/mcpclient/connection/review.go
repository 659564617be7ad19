package connection

import (
	"maps"
	"slices"
	"time"
)

// Verdict is what becomes of a connection.
type Verdict uint8

// The verdicts.
const (
	Keep   Verdict = iota
	Retire         // calls under way finish
	Cut            // they do not
)

// Review passes a verdict on each connection of a tenant. judge must not wait.
func (p *Pool) Review(tenant string, judge func(*Target) Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, held := range p.tenants[tenant] {
		switch judge(held.target) {
		case Cut:
			held.end(errClosed)
			fallthrough
		case Retire:
			p.retire(held)
		case Keep:
		}
	}
}

// Expire ends what has been idle too long, and returns the tenants that still have connections.
func (p *Pool) Expire(now time.Time) (tenants []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, places := range p.tenants {
		for _, held := range places {
			if held.users == 0 && now.Sub(held.lastUsed) > IdleTimeout {
				p.retire(held)
			}
		}
	}
	return slices.Collect(maps.Keys(p.tenants))
}

// Has reports whether a tenant has any connection.
func (p *Pool) Has(tenant string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.tenants[tenant]) > 0
}

// Listed returns the tools that a key's connection last read, or nil.
func (p *Pool) Listed(key Key) Listing {
	p.mu.Lock()
	defer p.mu.Unlock()
	if held := p.tenants[key.Tenant][key]; held != nil && held.conn != nil {
		if last := held.conn.tools.last.Load(); last != nil {
			return last.listing
		}
	}
	return nil
}
