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
	// checkStep is how much a copy may grow between two looks at the heap.
	checkStep = 1 << 20
	// heapPercent is how much of Go's memory limit may be in use while a copy still
	// grows. The rest is for requests, and for the garbage collector to work in.
	heapPercent = 70
	// refusalTime keeps a copy that does not fit from being rebuilt for every call.
	refusalTime = 30 * time.Second
)

var errNoRoom = &fault.Error{
	Kind: fault.KindUnavailable, Code: "memory_limit", RetryAfter: refusalTime,
	Message: "these documents do not fit in the runtime's memory limit; raise the limit, delete some, or divide them among more agents",
}

// errMadeRoom is errNoRoom where other copies were dropped, so that a second try may fit.
var errMadeRoom = fmt.Errorf("other copies were dropped: %w", errNoRoom)

// CheckRoom fails if the process is close to its memory limit. A Refresh calls it
// each time that its copy grows from one size to another, and returns the error.
func CheckRoom(from, to int64) error {
	if from/checkStep >= to/checkStep || !heapIsFull() {
		return nil
	}
	// The figure is from the last collection, and may count copies that have been dropped since.
	runtime.GC()
	if heapIsFull() {
		return errNoRoom
	}
	return nil
}

func heapIsFull() bool {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gomemlimit:bytes"}}
	metrics.Read(samples)
	live, limit := samples[0].Value.Uint64(), samples[1].Value.Uint64()
	return live > limit/100*heapPercent
}

// refreshWithinLimit drops every copy when a refresh runs out of room: its own,
// which is half updated, and the others. A copy that does not fit even then is refused for a while.
func (c *Copies[Key, Copy]) refreshWithinLimit(ctx context.Context, key Key, before State[Copy]) (State[Copy], error) {
	lately, _ := c.noRoom.Load(key)
	if lately == errNoRoom {
		return before, errNoRoom
	}
	after, err := c.tryRefresh(ctx, key, before)
	if !errors.Is(err, errNoRoom) {
		return after, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err = errNoRoom; lately == nil && c.entries.Len() > 1 {
		err = errMadeRoom
	}
	c.noRoom.Store(key, err)
	time.AfterFunc(refusalTime, func() { c.noRoom.Delete(key) })
	c.entries.Purge()
	c.size = 0
	return after, err
}

// getWithRoom is get, tried once more if the first try had to make room.
func (c *Copies[Key, Copy]) getWithRoom(ctx context.Context, key Key, wanted *db.Version) (Copy, error) {
	copied, err := c.get(ctx, key, wanted)
	if errors.Is(err, errMadeRoom) {
		return c.get(ctx, key, wanted)
	}
	return copied, err
}
