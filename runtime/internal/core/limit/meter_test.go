package limit

import (
	"testing"
	"time"
)

var ann, bob = Subject{"acme", "ann"}, Subject{"acme", "bob"}

func served(m *Meter, who Subject, attempts int, now time.Time) (n int, last Level) {
	for range attempts {
		if last, _ = m.CountRequest(who, now); last == "" {
			n++
		}
	}
	return n, last
}

func TestARequestThatOneBudgetRefusesCostsTheOtherNothing(t *testing.T) {
	m := NewMeter("", Limits{RequestsPerMinute: 1, TenantRequestsPerMinute: 180}, nil) // bursts of 20 and 30
	if n, spent := served(m, ann, 100, start); n != 20 || spent != Credential {
		t.Errorf("the first credential: %d served, then refused by %q", n, spent)
	}
	if n, spent := served(m, bob, 100, start); n != 10 || spent != Tenant {
		t.Errorf("the second: %d served, then refused by %q", n, spent)
	}
	if n, _ := served(m, bob, 100, start.Add(10*time.Second)); n != 10 {
		t.Errorf("the second, once the tenant's budget has refilled: %d served", n)
	}
}

func TestASlotThatTheTenantRefusesStaysFree(t *testing.T) {
	m := NewMeter("", Limits{RequestsPerMinute: 1, Calls: 1, Streams: 1, TenantCalls: 1}, nil)
	slot, _ := m.Acquire(ann, Call, start)
	if _, spent := m.Acquire(bob, Call, start); spent != Tenant {
		t.Errorf("refused by %q", spent)
	}
	if _, spent := m.Acquire(bob, Stream, start); spent != "" {
		t.Errorf("a stream was refused by %q", spent)
	}
	m.Release(slot, start)
	if _, spent := m.Acquire(bob, Call, start); spent != "" {
		t.Errorf("still refused by %q", spent)
	}
}

func BenchmarkMeterAlone(b *testing.B) {
	m := NewMeter("", Limits{RequestsPerMinute: 1 << 30, Calls: 1}, nil)
	for now := start; b.Loop(); now = now.Add(time.Microsecond) {
		m.CountRequest(ann, now)
		slot, _ := m.Acquire(ann, Call, now)
		m.Release(slot, now)
	}
}
