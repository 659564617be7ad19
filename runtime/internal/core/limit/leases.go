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
	// leaseTTL is how long the slots of a killed replica stay taken.
	leaseTTL = 10 * time.Second
	// leasesPerScript keeps a heartbeat's script from blocking Redis's other clients for long.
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

// A lease is a slot in Redis: a member of each counter's sorted set, scored by its expiry time.
type lease struct {
	id       string
	counters []counter
	sent     bool // may exist in Redis; guarded by leases.mu
}

// leases tracks this replica's leases.
type leases struct {
	mu     sync.Mutex
	serial uint64
	held   map[*lease]struct{}
	// unreleased leases have ended, but could not be removed from Redis. The heartbeat retries. If
	// they were left to expire, even a brief outage would lock callers out for leaseTTL.
	unreleased []*lease
}

// acquire takes a slot in every counter or in none. While Redis is down, it only records the lease
// locally, and the heartbeat adds the lease once Redis is back.
func (r *Redis) acquire(counters []counter) (l *lease, exceeded Level) {
	reachable := r.Reachable()
	l = &lease{counters: counters, sent: reachable}
	r.leases.mu.Lock()
	r.leases.serial++
	l.id = r.replica + strconv.FormatUint(r.leases.serial, 10)
	r.leases.held[l] = struct{}{}
	r.leases.mu.Unlock()
	if !reachable {
		return l, ""
	}

	args := []any{l.id, leaseTTL.Milliseconds()}
	for _, c := range counters {
		args = append(args, c.limit)
	}
	if denied := r.run(acquireScript, counters, args...); len(denied) > 0 {
		r.leases.remove(l)
		return nil, counters[denied[0]].level
	}
	return l, ""
}

func (r *Redis) release(l *lease) {
	if sent := r.leases.remove(l); !sent {
		return
	}
	if !r.Reachable() || r.run(releaseScript, l.counters, slices.Repeat([]any{l.id}, len(l.counters))...) == nil {
		r.leases.releaseLater(l)
	}
}

func (ls *leases) remove(l *lease) (sent bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	delete(ls.held, l)
	return l.sent
}

func (ls *leases) releaseLater(unreleased ...*lease) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.unreleased = append(ls.unreleased, unreleased...)
}

// renew removes the unreleased leases from Redis, and extends the held ones. It adds leases that Redis
// lacks only if restore is set, after an outage. At other times, a missing lease has just been released.
func (r *Redis) renew(ctx context.Context, restore bool) error {
	r.leases.mu.Lock()
	held, unreleased := slices.Collect(maps.Keys(r.leases.held)), r.leases.unreleased
	r.leases.unreleased = nil
	for _, l := range held {
		l.sent = true
	}
	r.leases.mu.Unlock()

	if err := r.runBatched(ctx, releaseScript, unreleased); err != nil {
		r.leases.releaseLater(unreleased...)
		return err
	}
	return r.runBatched(ctx, renewScript, held, leaseTTL.Milliseconds(), restore)
}

// runBatched runs a script over leases, in batches. ARGV is a lease id for each key, followed by extra.
func (r *Redis) runBatched(ctx context.Context, script *redis.Script, all []*lease, extra ...any) error {
	for batch := range slices.Chunk(all, leasesPerScript) {
		var keys []string
		var ids []any
		for _, l := range batch {
			for _, c := range l.counters {
				keys, ids = append(keys, c.key), append(ids, l.id)
			}
		}
		if err := script.Run(ctx, r.client, keys, append(ids, extra...)...).Err(); err != nil {
			return err
		}
	}
	return nil
}
