// Package limit bounds what one credential can make the server do. Its own
// memory is bounded too: no setting and no flood grows a table past Capacity.
// Time is passed in to the tables, so none sleeps or reads a clock. With Redis,
// a Meter's limits hold across replicas.
package limit

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const (
	// Capacity is the most entries that a table holds.
	Capacity = 4096
	// IdleAfter is how long an unused entry lasts. Every bucket has refilled by
	// then, so forgetting one changes no answer.
	IdleAfter = 10 * time.Minute
)

type entry struct {
	bucket   *rate.Limiter
	lastUsed time.Time
	open     [kinds]int // calls and streams in flight

	firstOverID string // see Failures.RealKey
}

func (e *entry) busy() bool { return e.open != [kinds]int{} }

// take spends one token, or says how long until there is one.
func (e *entry) take(now time.Time) (wait time.Duration) {
	if e.bucket.AllowN(now, 1) {
		return 0
	}
	return max(e.untilToken(now), time.Millisecond)
}

func (e *entry) untilToken(now time.Time) time.Duration {
	missing := max(1-e.bucket.TokensAt(now), 0)
	return time.Duration(missing / float64(e.bucket.Limit()) * float64(time.Second))
}

// table is a bounded set of token buckets. When full, it forgets the entry that
// has been idle longest, which hands that one credential a fresh burst; it never
// forgets one with work in flight, which would lift a concurrency limit.
type table[Key comparable] struct {
	entries   *simplelru.LRU[Key, *entry]
	perMinute int
	burst     int
}

func newTable[Key comparable](perMinute, burst int) table[Key] {
	entries, _ := simplelru.NewLRU[Key, *entry](Capacity, nil) // fails only for a size below 1
	return table[Key]{entries: entries, perMinute: perMinute, burst: burst}
}

func newBucket(perMinute, burst int) *rate.Limiter {
	return rate.NewLimiter(rate.Limit(float64(perMinute)/60), burst)
}

// use returns the key's entry, adding it if need be, or nil if every entry is busy.
func (t table[Key]) use(key Key, now time.Time) *entry {
	found, ok := t.entries.Get(key)
	if !ok {
		if !t.makeRoom() {
			return nil
		}
		found = &entry{bucket: newBucket(t.perMinute, t.burst)}
		t.entries.Add(key, found)
	}
	found.lastUsed = now
	return found
}

func (t table[Key]) makeRoom() bool {
	if t.entries.Len() < Capacity {
		return true
	}
	for range Capacity {
		key, oldest, _ := t.entries.GetOldest()
		if !oldest.busy() {
			return t.entries.Remove(key)
		}
		t.entries.Get(key) // in use, so not idle: to the back of the line
	}
	return false
}

func (t table[Key]) sweep(now time.Time) {
	for _, key := range t.entries.Keys() {
		if found, _ := t.entries.Peek(key); !found.busy() && now.Sub(found.lastUsed) >= IdleAfter {
			t.entries.Remove(key)
		}
	}
}
