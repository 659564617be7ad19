package cache

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const (
	// checkStep is how many bytes a value may grow between two heap checks.
	checkStep = 1 << 20
	// heapPercent is the share of Go's memory limit above which a value may not grow. The rest is
	// left for requests and for the garbage collector.
	heapPercent = 70
	// backoff keeps a value that does not fit from being rebuilt on every call.
	backoff = 30 * time.Second
)

var errMemoryLimit = &fault.Error{
	Kind: fault.KindUnavailable, Code: "memory_limit", RetryAfter: backoff,
	Message: "these documents do not fit in the runtime's memory limit; raise the limit, delete some, or divide them among more agents",
}

// errEvictedOthers is errMemoryLimit after other values were evicted, so a retry may fit.
var errEvictedOthers = fmt.Errorf("other copies were dropped: %w", errMemoryLimit)

// CheckMemoryLimit fails if the process is close to its memory limit. A Refresh must call it with the old and
// new size whenever its value grows, and must return the error that it gets.
func CheckMemoryLimit(from, to int64) error {
	if from/checkStep >= to/checkStep || !heapIsFull() {
		return nil
	}
	// The heap size dates from the last collection, so it may include values evicted since.
	runtime.GC()
	if heapIsFull() {
		return errMemoryLimit
	}
	return nil
}

func heapIsFull() bool {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	live, limit := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	return live > limit/100*heapPercent
}

// refreshWithinLimit runs a refresh, and empties the cache if the refresh hits the memory limit. The key's own
// value is dropped because it may be half updated, and the other values to free memory for one retry. If there
// were no other values, or the retry fails too, the key is refused until backoff has passed.
func (c *Cache[Key, Value]) refreshWithinLimit(ctx context.Context, key Key, before State[Value]) (State[Value], error) {
	recentErr, _ := c.overLimit.Load(key)
	if recentErr == errMemoryLimit {
		return before, errMemoryLimit
	}
	after, err := c.tryRefresh(ctx, key, before)
	if !errors.Is(err, errMemoryLimit) {
		return after, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err = errMemoryLimit; recentErr == nil && c.entries.Len() > 1 {
		err = errEvictedOthers
	}
	c.overLimit.Store(key, err)
	time.AfterFunc(backoff, func() { c.overLimit.Delete(key) })
	c.entries.Purge()
	c.size = 0
	return after, err
}

// getWithRetry is get, with one retry if the first attempt evicted other values to free memory.
func (c *Cache[Key, Value]) getWithRetry(ctx context.Context, key Key, wanted *db.Version) (Value, error) {
	value, err := c.get(ctx, key, wanted)
	if errors.Is(err, errEvictedOthers) {
		return c.get(ctx, key, wanted)
	}
	return value, err
}
