package llm

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func (s *fairSemaphore) hasWaiter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.waiting) > 0
}

func TestOneTenantCannotTakeEveryProcess(t *testing.T) {
	w := newWorkspace(t)
	w.processes = newFairSemaphore(2)
	w.fakeClaude(started("connected") + `grep -q Stay && { ` + says("Busy") + hangs + "}\n" + succeeds)
	other := w.neighbor("other")
	other.add(Definition{Name: "claude-cli", APIKey: testKey})

	ctx, cancel := context.WithCancel(t.Context())
	w.turnUntil(ctx, func(r *Request) {
		r.Message = "Stay"
		r.OnText = func(string) {
			defer cancel()
			queued, giveUp := context.WithCancel(ctx)
			defer giveUp()
			go func() {
				defer giveUp()
				for queued.Err() == nil && !w.processes.hasWaiter() {
					time.Sleep(time.Millisecond)
				}
			}()
			w.turnUntil(queued).want(t, "", CodeStopped)
			other.turn().want(t, "hi", "ok")
		}
	}).want(t, "Busy", CodeStopped)
}

func TestAFreedProcessGoesToTheTenantWithFewest(t *testing.T) {
	for _, c := range []struct {
		slots              int
		asks, ends, served []string
	}{
		{1, []string{"a", "a", "a", "b"}, []string{"a", "b"}, []string{"a", "b", "a"}},
		{4, []string{"a", "a", "a", "a", "b", "b", "c"}, []string{"a", "c", "a"}, []string{"a", "a", "a", "b", "c", "b"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, granted := newFairSemaphore(c.slots), make(chan string, len(c.asks))
			for _, tenantID := range c.asks {
				go func() {
					if s.acquire(t.Context(), tenantID) {
						granted <- tenantID
					}
				}()
				synctest.Wait()
			}
			for _, tenantID := range c.ends {
				s.release(tenantID)
				synctest.Wait()
			}
			var served []string
			for len(granted) > 0 {
				served = append(served, <-granted)
			}
			if !slices.Equal(served, c.served) {
				t.Errorf("with %d slots, served %v, want %v", c.slots, served, c.served)
			}
		})
	}
}
