package limit

import (
	"sync"
	"time"
)

// Work is a kind of thing that stays in flight.
type Work int

// The kinds of work, each with a limit of its own.
const (
	Call Work = iota
	Stream
	kinds
)

// Budgets limits the requests and the work in flight of admitted credentials.
// Failed attempts are kept elsewhere, so they can never push one out.
type Budgets struct {
	most [kinds]int

	mu    sync.Mutex
	table table[string]
}

// Burst is how many requests may come at once, given a rate per minute.
func Burst(perMinute int) int { return max(perMinute/6, 20) }

// NewBudgets returns an empty table of budgets.
func NewBudgets(requestsPerMinute, calls, streams int) *Budgets {
	return &Budgets{
		most:  [kinds]int{Call: calls, Stream: streams},
		table: newTable[string](requestsPerMinute, Burst(requestsPerMinute)),
	}
}

// Request counts a request. It returns 0 if the request may go on, and else how
// long the caller should wait.
func (b *Budgets) Request(credential string, now time.Time) (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	budget := b.table.use(credential, now)
	if budget == nil {
		return time.Second
	}
	return budget.take(now)
}

// peek says how long a request would have to wait, and counts none.
func (b *Budgets) peek(credential string, now time.Time) (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if budget, known := b.table.entries.Peek(credential); known {
		return budget.untilToken(now)
	}
	return 0
}

// Begin takes a slot, if the credential has one free. End must give it back.
func (b *Budgets) Begin(credential string, work Work, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	budget := b.table.use(credential, now)
	if budget == nil || budget.open[work] >= b.most[work] {
		return false
	}
	budget.open[work]++
	return true
}

// End gives back a slot that Begin took.
func (b *Budgets) End(credential string, work Work, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.table.use(credential, now).open[work]-- // a busy entry is never dropped
}

// Sweep forgets idle credentials.
func (b *Budgets) Sweep(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.table.sweep(now)
}
