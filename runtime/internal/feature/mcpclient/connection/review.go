package connection

import (
	"maps"
	"slices"
	"time"
)

// Verdict is what Reconcile does with a connection.
type Verdict uint8

// The actions.
const (
	Keep   Verdict = iota
	Retire         // close it once the calls in flight have finished
	Cut            // close it at once, failing the calls in flight
)

// Review calls decide for each connection of a tenant, and applies the result. decide must not block.
func (p *Pool) Review(tenant string, decide func(*Target) Verdict) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.tenants[tenant] {
		switch decide(s.target) {
		case Cut:
			s.cancel(errClosed)
			fallthrough
		case Retire:
			p.retire(s)
		case Keep:
		}
	}
}

// Expire closes connections unused for IdleTimeout, and returns the tenants that still have any.
func (p *Pool) Expire(now time.Time) (tenants []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, slots := range p.tenants {
		for _, s := range slots {
			if s.refs == 0 && now.Sub(s.lastUsed) > IdleTimeout {
				p.retire(s)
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

// Listed returns the tools that the key's connection last fetched, or nil.
func (p *Pool) Listed(key Key) Listing {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.tenants[key.Tenant][key]; s != nil && s.conn != nil {
		if last := s.conn.tools.last.Load(); last != nil {
			return last.listing
		}
	}
	return nil
}
