// Package limit bounds what one credential can make the server do. Its own memory is bounded too:
// no setting and no flood grows a table past Capacity. Callers pass the time in, so no table sleeps
// or reads a clock. With Redis, a Meter's limits hold across replicas.
package limit

import (
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"
)

const (
	// Capacity is the most entries that a table holds.
	Capacity = 4096
	// IdleAfter is how long an unused entry is kept. At any rate of 2 a minute or more, its bucket has
	// refilled by then, so removing the entry allows no extra requests.
	IdleAfter = 10 * time.Minute
)

type entry struct {
	bucket   *rate.Limiter
	lastUsed time.Time
	inFlight [numWorkKinds]int // calls and streams in flight

	firstOverID string // see Failures.CountRealKey
}

func (e *entry) busy() bool { return e.inFlight != [numWorkKinds]int{} }

// take spends one token, or returns how long it will be until one is available.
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

// table is a bounded set of token buckets. When full, it evicts the entry that has been idle
// longest, which gives that credential a fresh burst. It never evicts an entry with work in flight,
// because that would reset a concurrency limit.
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

// getOrAdd returns the key's entry, adding it if needed. It returns nil if the table is full of
// busy entries.
func (t table[Key]) getOrAdd(key Key, now time.Time) *entry {
	e, ok := t.entries.Get(key)
	if !ok {
		if !t.evictIfFull() {
			return nil
		}
		e = &entry{bucket: newBucket(t.perMinute, t.burst)}
		t.entries.Add(key, e)
	}
	e.lastUsed = now
	return e
}

func (t table[Key]) evictIfFull() bool {
	if t.entries.Len() < Capacity {
		return true
	}
	for range Capacity {
		key, oldest, _ := t.entries.GetOldest()
		if !oldest.busy() {
			return t.entries.Remove(key)
		}
		t.entries.Get(key) // busy, so mark it as recently used
	}
	return false
}

func (t table[Key]) sweep(now time.Time) {
	for _, key := range t.entries.Keys() {
		if e, _ := t.entries.Peek(key); !e.busy() && now.Sub(e.lastUsed) >= IdleAfter {
			t.entries.Remove(key)
		}
	}
}
