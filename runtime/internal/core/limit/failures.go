package limit

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// Failures limits failed authentications per presented value. It is asked only
// after a credential has failed, so it cannot lock out a good one.
type Failures struct {
	mu sync.Mutex
	// Anyone can invent unknown values. Real keys have a table to themselves, so
	// that no flood hides the use of a revoked one.
	unknown, realKeys table[access.Digest]
	tracked           *rate.Limiter
}

// NewFailures returns empty tables. Past totalPerMinute, values not seen before
// are no longer tracked.
func NewFailures(perMinute, totalPerMinute int) *Failures {
	return &Failures{
		unknown:  newTable[access.Digest](perMinute, perMinute),
		realKeys: newTable[access.Digest](perMinute, perMinute),
		tracked:  newBucket(totalPerMinute, totalPerMinute),
	}
}

// Unknown counts an attempt with a value that is no key. It returns 0 while the
// value is within its limit, and else how long its holder should wait.
func (f *Failures) Unknown(value access.Digest, now time.Time) (wait time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.tracked.AllowN(now, 1) && !f.unknown.entries.Contains(value) {
		return 0
	}
	return f.unknown.use(value, now).take(now)
}

// RealKey counts an attempt, named attemptID, with a key that was refused. Past
// the limit it also returns the id of the first attempt that went past it, so
// that the rest can be counted with that one.
func (f *Failures) RealKey(value access.Digest, attemptID string, now time.Time) (wait time.Duration, firstOverID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := f.realKeys.use(value, now)
	if wait = key.take(now); wait == 0 {
		return 0, ""
	}
	if key.firstOverID == "" {
		key.firstOverID = attemptID
	}
	return wait, key.firstOverID
}

// Sweep forgets idle values.
func (f *Failures) Sweep(now time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unknown.sweep(now)
	f.realKeys.sweep(now)
}
