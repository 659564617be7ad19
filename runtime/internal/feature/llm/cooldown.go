package llm

import (
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	maxCooldowns  = 16384
	maxRetryAfter = 24 * time.Hour
)

// cooldowns are one replica's memory of what failed. A provider's id belongs to
// one tenant, and its version moves with each edit, so both are in the key.
type cooldowns struct {
	table *lru.Cache[cooldownKey, cooldown]
}

type cooldownKey struct {
	providerID string
	version    int64
	label      string // empty for all of the provider's models
}

type cooldown struct {
	code         string
	since, until time.Time
	demanded     bool // the provider named the time
}

func newCooldowns() *cooldowns {
	table, _ := lru.New[cooldownKey, cooldown](maxCooldowns) // fails only for a size under 1
	return &cooldowns{table}
}

func keysOf(m model) (own, all cooldownKey) {
	return cooldownKey{m.ID, m.Version, m.label}, cooldownKey{m.ID, m.Version, ""}
}

// start cools a model down, if the failure is of a class. A refused key cools
// all of the provider's models; limits are often a model's own.
func (c *cooldowns) start(m model, failed *failure, now time.Time) {
	at := slices.IndexFunc(classes, func(c class) bool { return c.code == failed.code })
	if at < 0 {
		return
	}
	next := cooldown{code: failed.code, since: now, until: now.Add(classes[at].cooldown)}
	if failed.retryAfter > 0 {
		next.until, next.demanded = now.Add(min(failed.retryAfter, maxRetryAfter)), true
	}
	key, all := keysOf(m)
	if failed.code == CodeAuthentication {
		key = all
	}
	if old, ok := c.table.Peek(key); ok && old.demanded && old.until.After(now) && !next.demanded {
		return // a turn that was already under way must not cut the wait short
	}
	c.table.Add(key, next)
}

// end forgets the failures from before an attempt that succeeded.
func (c *cooldowns) end(m model, began time.Time) {
	own, all := keysOf(m)
	for _, key := range []cooldownKey{own, all} {
		if old, ok := c.table.Peek(key); ok && !old.since.After(began) {
			c.table.Remove(key)
		}
	}
}

func (c *cooldowns) find(m model, now time.Time) (found cooldown, cooling bool) {
	own, all := keysOf(m)
	for _, key := range []cooldownKey{own, all} {
		if entry, ok := c.table.Peek(key); ok && entry.until.After(now) && !found.demanded {
			found, cooling = entry, true
		}
	}
	return found, cooling
}
