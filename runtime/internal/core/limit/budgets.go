package limit

import (
	"sync"
	"time"
)

// WorkKind is a kind of work whose concurrency is limited.
type WorkKind int

// Each kind of work has its own limit.
const (
	Call WorkKind = iota
	Stream
	numWorkKinds
)

// Budgets limits the request rate and the concurrent work of each credential, or of each tenant, IP address
// or other key. Failed authentications are counted in Failures, so they cannot evict an entry here.
type Budgets struct {
	maxInFlight [numWorkKinds]int

	mu    sync.Mutex
	table table[string]
}

// Burst returns how many requests may arrive at once, given a rate per minute.
func Burst(perMinute int) int { return max(perMinute/6, 20) }

// NewBudgets returns an empty table of budgets.
func NewBudgets(requestsPerMinute, calls, streams int) *Budgets {
	return &Budgets{
		maxInFlight: [numWorkKinds]int{Call: calls, Stream: streams},
		table:       newTable[string](requestsPerMinute, Burst(requestsPerMinute)),
	}
}

// CountRequest counts a request. It returns 0 if the request is allowed, or else how long to wait.
func (b *Budgets) CountRequest(credential string, now time.Time) (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	budget := b.table.getOrAdd(credential, now)
	if budget == nil {
		return time.Second
	}
	return budget.take(now)
}

// peek returns how long a request would have to wait, without counting one.
func (b *Budgets) peek(credential string, now time.Time) (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if budget, ok := b.table.entries.Peek(credential); ok {
		return budget.untilToken(now)
	}
	return 0
}

// acquire takes one of the credential's slots, if one is free. The caller must release it.
func (b *Budgets) acquire(credential string, work WorkKind, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	budget := b.table.getOrAdd(credential, now)
	if budget == nil || budget.inFlight[work] >= b.maxInFlight[work] {
		return false
	}
	budget.inFlight[work]++
	return true
}

// release frees a slot that acquire took.
func (b *Budgets) release(credential string, work WorkKind, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.table.getOrAdd(credential, now).inFlight[work]-- // a busy entry is never evicted
}

// Sweep removes idle credentials.
func (b *Budgets) Sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.table.sweep(now)
}
