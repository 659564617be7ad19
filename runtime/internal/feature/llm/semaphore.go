package llm

import (
	"context"
	"slices"
	"sync"
)

// slots share the CLI's processes among tenants. The last free one is kept for a
// tenant that has none, and one that comes free goes to whoever has the fewest.
type slots struct {
	mu      sync.Mutex
	free    int
	held    map[string]int // by tenant
	waiting []*waiter      // in the order of their coming
}

type waiter struct {
	tenantID string
	granted  chan struct{}
}

func newSlots(count int) *slots { return &slots{free: count, held: map[string]int{}} }

// take waits for a slot, and reports whether it got one before ctx ended.
func (s *slots) take(ctx context.Context, tenantID string) bool {
	w := &waiter{tenantID: tenantID, granted: make(chan struct{})}
	s.mu.Lock()
	s.waiting = append(s.waiting, w)
	s.grant("")
	s.mu.Unlock()

	select {
	case <-w.granted:
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.dequeue(w)
}

func (s *slots) release(tenantID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	if s.held[tenantID]--; s.held[tenantID] == 0 {
		delete(s.held, tenantID)
	}
	s.grant(tenantID)
}

// grant hands out what it may. The tenant that has just had a slot loses a tie.
func (s *slots) grant(justServed string) {
	rank := func(w *waiter) int {
		if w.tenantID == justServed {
			return 2*s.held[w.tenantID] + 1
		}
		return 2 * s.held[w.tenantID]
	}
	for s.free > 0 && len(s.waiting) > 0 {
		next := slices.MinFunc(s.waiting, func(a, b *waiter) int { return rank(a) - rank(b) })
		if s.free == 1 && s.held[next.tenantID] > 0 {
			return
		}
		s.free--
		s.held[next.tenantID]++
		s.dequeue(next)
		close(next.granted)
	}
}

// dequeue reports whether w was still waiting.
func (s *slots) dequeue(w *waiter) bool {
	at := slices.Index(s.waiting, w)
	if at >= 0 {
		s.waiting = slices.Delete(s.waiting, at, at+1)
	}
	return at >= 0
}
