package limit

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Failures limits failed authentications per presented secret. It is consulted only after a
// credential has failed, so it cannot lock out a valid one.
type Failures struct {
	mu sync.Mutex
	// Anyone can invent unknown secrets. Real keys have their own table, so that a flood of unknown
	// secrets cannot hide the use of a revoked key.
	unknown, realKeys table[access.Digest]
	total             *rate.Limiter
}

// NewFailures returns empty tables. Once unknown secrets fail more than totalPerMinute times a
// minute in all, new ones are not tracked.
func NewFailures(perMinute, totalPerMinute int) *Failures {
	return &Failures{
		unknown:  newTable[access.Digest](perMinute, perMinute),
		realKeys: newTable[access.Digest](perMinute, perMinute),
		total:    newBucket(totalPerMinute, totalPerMinute),
	}
}

// CountUnknown counts a failed attempt that leaves no trace, such as one with a secret that matches no
// key. It returns 0 while the secret is within its limit, or else how long the client should wait.
func (f *Failures) CountUnknown(digest access.Digest, now time.Time) (wait time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.total.AllowN(now, 1) && !f.unknown.entries.Contains(digest) {
		return 0
	}
	return f.unknown.getOrAdd(digest, now).take(now)
}

// CountRealKey counts an attempt with a key that exists but was refused. Over the limit, it also returns
// the attemptID of the first attempt that exceeded the limit, so that the caller can count all later
// attempts in that one attempt's trace.
func (f *Failures) CountRealKey(digest access.Digest, attemptID string, now time.Time) (wait time.Duration, firstOverID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := f.realKeys.getOrAdd(digest, now)
	if wait = key.take(now); wait == 0 {
		return 0, ""
	}
	if key.firstOverID == "" {
		key.firstOverID = attemptID
	}
	return wait, key.firstOverID
}

// Sweep removes idle entries.
func (f *Failures) Sweep(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unknown.sweep(now)
	f.realKeys.sweep(now)
}
