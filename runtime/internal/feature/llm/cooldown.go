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

// cooldowns records which models failed recently on this replica. Keys include the provider's id,
// so tenants never share a cooldown, and its version, so editing a provider ends its cooldowns.
type cooldowns struct {
	entries *lru.Cache[cooldownKey, cooldown]
}

type cooldownKey struct {
	providerID string
	version    int64
	label      string // empty for all of the provider's models
}

type cooldown struct {
	code         string
	since, until time.Time
	mandatory    bool // the provider said how long to wait
}

func newCooldowns() *cooldowns {
	table, _ := lru.New[cooldownKey, cooldown](maxCooldowns) // fails only for a size under 1
	return &cooldowns{table}
}

func cooldownKeys(m model) (modelKey, providerKey cooldownKey) {
	return cooldownKey{m.ID, m.Version, m.label}, cooldownKey{m.ID, m.Version, ""}
}

// start begins a cooldown if the failure belongs to a failureClass. A rejected key affects all of
// the provider's models. Other failures affect only m, because providers often set limits per model.
func (c *cooldowns) start(m model, failed *failure, now time.Time) {
	i := slices.IndexFunc(failureClasses, func(c failureClass) bool { return c.code == failed.code })
	if i < 0 {
		return
	}
	next := cooldown{code: failed.code, since: now, until: now.Add(failureClasses[i].cooldown)}
	if failed.retryAfter > 0 {
		next.until, next.mandatory = now.Add(min(failed.retryAfter, maxRetryAfter)), true
	}
	key, providerKey := cooldownKeys(m)
	if failed.code == CodeAuthentication {
		key = providerKey
	}
	if old, ok := c.entries.Peek(key); ok && old.mandatory && old.until.After(now) && !next.mandatory {
		return // a turn that was already running must not shorten the provider's wait
	}
	c.entries.Add(key, next)
}

// clear removes m's cooldowns after a successful attempt, except those that started after the attempt began.
func (c *cooldowns) clear(m model, attemptStart time.Time) {
	modelKey, providerKey := cooldownKeys(m)
	for _, key := range []cooldownKey{modelKey, providerKey} {
		if old, ok := c.entries.Peek(key); ok && !old.since.After(attemptStart) {
			c.entries.Remove(key)
		}
	}
}

func (c *cooldowns) find(m model, now time.Time) (found cooldown, cooling bool) {
	modelKey, providerKey := cooldownKeys(m)
	for _, key := range []cooldownKey{modelKey, providerKey} {
		if entry, ok := c.entries.Peek(key); ok && entry.until.After(now) && !found.mandatory {
			found, cooling = entry, true
		}
	}
	return found, cooling
}
