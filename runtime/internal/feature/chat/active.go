package chat

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// monitorInterval is how soon a turn notices a revoked credential or a cancellation on another replica.
const monitorInterval = 2 * time.Second

var errShuttingDown = fault.New(fault.KindUnavailable, "shutting_down", "the server stopped during the turn")

// activeTurns is the set of turns running on this replica.
type activeTurns struct {
	mu         sync.Mutex
	turns      map[string]*turn // by id
	monitoring bool
}

// register adds t to the active turns if the concurrency limits allow. It starts the monitor
// goroutine if that is not running.
func (s *Service) register(t *turn) error {
	a := &s.active
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.checkLimits(t.caller.Principal, s.options.Limits); err != nil {
		return err
	}
	a.turns[t.trace.ID] = t
	if !a.monitoring {
		a.monitoring = true
		go s.monitor()
	}
	return nil
}

func (a *activeTurns) checkLimits(p access.Principal, limits config.Turns) error {
	var tenantTurns, ownerTurns int
	for _, t := range a.turns {
		if t.caller.TenantID == p.TenantID {
			tenantTurns++
			if ownerOf(t.caller.Principal) == ownerOf(p) {
				ownerTurns++
			}
		}
	}
	tooMany := func(who string, limit int, setting string) error {
		return fault.RateLimited("too_many_turns", time.Second, "%s has %d turns running, the most that %s allows; try again shortly", who, limit, setting)
	}
	switch {
	case ownerTurns >= limits.MaxPerUser && !p.Operator:
		return tooMany("this user", limits.MaxPerUser, "GOCLAW_TURNS_MAX_PER_USER")
	case tenantTurns >= limits.MaxPerTenant:
		return tooMany("this workspace", limits.MaxPerTenant, "GOCLAW_TURNS_MAX_PER_TENANT")
	case len(a.turns) >= limits.Max:
		return tooMany("this server", limits.Max, "GOCLAW_TURNS_MAX")
	}
	return nil
}

func (a *activeTurns) remove(t *turn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.turns, t.trace.ID)
}

func (a *activeTurns) get(id string) *turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.turns[id]
}

// cancel stops the turn if it runs on this replica. The caller must already have cancelled or deleted the turn
// in the database, which is how another replica finds out, at its next lease renewal.
func (a *activeTurns) cancel(id string) {
	if t := a.get(id); t != nil {
		t.stop(errCancelled)
	}
}

func (a *activeTurns) all() []*turn {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Collect(maps.Values(a.turns))
}

// keepMonitoring reports whether any turn is active. After it returns false, register starts a new monitor.
func (a *activeTurns) keepMonitoring() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.monitoring = len(a.turns) > 0
	return a.monitoring
}

// monitor renews the leases of this replica's turns and rechecks their callers, until no turn
// is left. Each round costs one write for all the turns, and one read for each pair of credential and agent.
func (s *Service) monitor() {
	for {
		time.Sleep(monitorInterval)
		if !s.active.keepMonitoring() {
			return
		}
		running := slices.DeleteFunc(s.active.all(), func(t *turn) bool { return !t.stored.Load() })
		ctx, cancel := context.WithTimeout(context.Background(), leaseDuration/2)
		if err := errors.Join(s.renewLeases(ctx, running), s.recheckCallers(ctx, running)); err != nil {
			s.options.Logger.Warn("cannot confirm the running turns", "error", err)
		}
		cancel()
	}
}

// recheckCallers stops each turn whose caller would no longer be allowed to start one.
func (s *Service) recheckCallers(ctx context.Context, running []*turn) error {
	results := map[access.StoredIdentity]error{}
	for _, t := range running {
		err, checked := results[t.identity()]
		if !checked {
			_, err = s.reauthenticate(ctx, t.identity())
			results[t.identity()] = err
		}
		if rejection, ok := errors.AsType[*fault.Error](err); ok {
			t.stop(rejection)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Work ends the turns left behind by dead replicas, until ctx is cancelled. This replica's own turns
// then get four fifths of the shutdown grace to finish, and the last fifth to store their failure.
func (s *Service) Work(ctx context.Context) {
	for tick := time.Tick(leaseDuration); ; {
		if err := s.sweepExpired(ctx); err != nil && ctx.Err() == nil {
			s.options.Logger.Warn("cannot end abandoned turns", "error", err)
		}
		select {
		case <-tick:
		case <-ctx.Done():
			time.AfterFunc(s.options.ShutdownGrace*4/5, func() {
				for _, t := range s.active.all() {
					t.stop(errShuttingDown)
				}
			})
			return
		}
	}
}
