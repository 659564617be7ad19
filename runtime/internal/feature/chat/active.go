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

// watchEvery bounds how long a turn outlives its credential, and how late it
// hears that it was cancelled on another replica.
const watchEvery = 2 * time.Second

var errStopping = fault.New(fault.KindUnavailable, "shutting_down", "the server stopped during the turn")

// roster is the turns that run on this replica.
type roster struct {
	mu      sync.Mutex
	turns   map[string]*turn // by id
	watched bool
}

// enrol gives the turn a place, if the limits leave one.
func (s *Service) enrol(t *turn) error {
	r := &s.roster
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.checkRoom(t.caller.Principal, s.options.Limits); err != nil {
		return err
	}
	r.turns[t.trace.ID] = t
	if !r.watched {
		r.watched = true
		go s.watch()
	}
	return nil
}

func (r *roster) checkRoom(p access.Principal, limits config.Turns) error {
	var ofTenant, ofOwner int
	for _, running := range r.turns {
		if running.caller.TenantID == p.TenantID {
			ofTenant++
			if running.caller.UserID == p.UserID && (p.UserID != "" || running.caller.KeyID == p.KeyID) {
				ofOwner++
			}
		}
	}
	full := func(who string, limit int, setting string) error {
		return fault.RateLimited("too_many_turns", time.Second, "%s has %d turns running, the most that %s allows; try again shortly", who, limit, setting)
	}
	switch {
	case ofOwner >= limits.MaxPerUser && !p.Operator:
		return full("this user", limits.MaxPerUser, "GOCLAW_TURNS_MAX_PER_USER")
	case ofTenant >= limits.MaxPerTenant:
		return full("this workspace", limits.MaxPerTenant, "GOCLAW_TURNS_MAX_PER_TENANT")
	case len(r.turns) >= limits.Max:
		return full("this server", limits.Max, "GOCLAW_TURNS_MAX")
	}
	return nil
}

func (r *roster) remove(t *turn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.turns, t.trace.ID)
}

func (r *roster) find(id string) *turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.turns[id]
}

// cancel stops a turn at once, if it runs here. Another replica finds out when it next renews the lease.
func (r *roster) cancel(id string) {
	if running := r.find(id); running != nil {
		running.stop(errCancelled)
	}
}

func (r *roster) all() []*turn {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.turns))
}

// keepWatching reports whether any turn is left. If none is, the next starts a new watch.
func (r *roster) keepWatching() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watched = len(r.turns) > 0
	return r.watched
}

// watch looks after this replica's turns for as long as it has any, with one
// write for all of them and one read for each credential.
func (s *Service) watch() {
	for {
		time.Sleep(watchEvery)
		if !s.roster.keepWatching() {
			return
		}
		running := slices.DeleteFunc(s.roster.all(), func(t *turn) bool { return !t.stored.Load() })
		ctx, cancel := context.WithTimeout(context.Background(), lease/2)
		if err := errors.Join(s.renew(ctx, running), s.readmit(ctx, running)); err != nil {
			s.options.Logger.Warn("cannot confirm the running turns", "error", err)
		}
		cancel()
	}
}

// readmit stops the turns whose askers could no longer start them.
func (s *Service) readmit(ctx context.Context, running []*turn) error {
	verdicts := map[access.StoredIdentity]error{}
	for _, t := range running {
		verdict, known := verdicts[t.standing()]
		if !known {
			_, verdict = s.admit(ctx, t.standing())
			verdicts[t.standing()] = verdict
		}
		if refusal, refused := errors.AsType[*fault.Error](verdict); refused {
			t.stop(refusal)
		} else if verdict != nil {
			return verdict
		}
	}
	return nil
}

// Work ends the turns of replicas that have died, until ctx ends. This replica's
// own then have most of the grace to finish, and the rest to say that they did not.
func (s *Service) Work(ctx context.Context) {
	for sweeps := time.Tick(lease); ; {
		if err := s.sweep(ctx); err != nil && ctx.Err() == nil {
			s.options.Logger.Warn("cannot end abandoned turns", "error", err)
		}
		select {
		case <-sweeps:
		case <-ctx.Done():
			time.AfterFunc(s.options.Grace*4/5, func() {
				for _, t := range s.roster.all() {
					t.stop(errStopping)
				}
			})
			return
		}
	}
}
