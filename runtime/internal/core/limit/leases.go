package limit

import (
	"context"
	_ "embed" // the scripts
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// leaseTerm is how long the slots of a killed replica stay taken.
	leaseTerm = 10 * time.Second
	// leasesPerScript keeps a heartbeat from holding up the server's other clients.
	leasesPerScript = 256
)

var (
	//go:embed acquire.lua
	acquireSource string
	acquireScript = redis.NewScript(acquireSource)

	//go:embed renew.lua
	renewSource string
	renewScript = redis.NewScript(renewSource)

	releaseScript = redis.NewScript(`for i, key in ipairs(KEYS) do redis.call('ZREM', key, ARGV[i]) end return {}`)
)

// A lease is a slot as Redis knows it: a member of each counter's sorted set,
// scored by when it lapses.
type lease struct {
	id       string
	counters []counter
	sent     bool // Redis may have it; guarded by leases.mu
}

// leases are those of this replica.
type leases struct {
	mu     sync.Mutex
	serial uint64
	held   map[*lease]struct{}
	// ended could not be released. Left to lapse, they would lock their holders
	// out for a term after the briefest outage.
	ended []*lease
}

// acquire takes a slot in every counter or in none. While the server is down it
// only notes the lease, for the heartbeat that finds the server back.
func (r *Redis) acquire(counters []counter) (taken *lease, spent Holder) {
	reachable := r.Reachable()
	taken = &lease{counters: counters, sent: reachable}
	r.leases.mu.Lock()
	r.leases.serial++
	taken.id = r.replica + strconv.FormatUint(r.leases.serial, 10)
	r.leases.held[taken] = struct{}{}
	r.leases.mu.Unlock()
	if !reachable {
		return taken, ""
	}

	args := []any{taken.id, leaseTerm.Milliseconds()}
	for _, c := range counters {
		args = append(args, c.limit)
	}
	if refusal := r.ask(acquireScript, counters, args...); len(refusal) > 0 {
		r.leases.forget(taken)
		return nil, counters[refusal[0]].holder
	}
	return taken, ""
}

func (r *Redis) release(done *lease) {
	if sent := r.leases.forget(done); !sent {
		return
	}
	if !r.Reachable() || r.ask(releaseScript, done.counters, slices.Repeat([]any{done.id}, len(done.counters))...) == nil {
		r.leases.releaseLater(done)
	}
}

func (l *leases) forget(done *lease) (sent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.held, done)
	return done.sent
}

func (l *leases) releaseLater(ended ...*lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = append(l.ended, ended...)
}

// renew releases the leases that have ended, and extends the rest. Only after an
// outage does it add those that the server lacks: at other times, a missing one
// has just been released.
func (r *Redis) renew(ctx context.Context, restore bool) error {
	r.leases.mu.Lock()
	held, ended := slices.Collect(maps.Keys(r.leases.held)), r.leases.ended
	r.leases.ended = nil
	for _, l := range held {
		l.sent = true
	}
	r.leases.mu.Unlock()

	if err := r.runOver(ctx, releaseScript, ended); err != nil {
		r.leases.releaseLater(ended...)
		return err
	}
	return r.runOver(ctx, renewScript, held, leaseTerm.Milliseconds(), restore)
}

// runOver runs a script whose arguments are a lease's id for each key, and then more.
func (r *Redis) runOver(ctx context.Context, script *redis.Script, all []*lease, more ...any) error {
	for some := range slices.Chunk(all, leasesPerScript) {
		var keys []string
		var ids []any
		for _, l := range some {
			for _, c := range l.counters {
				keys, ids = append(keys, c.key), append(ids, l.id)
			}
		}
		if err := script.Run(ctx, r.client, keys, append(ids, more...)...).Err(); err != nil {
			return err
		}
	}
	return nil
}
