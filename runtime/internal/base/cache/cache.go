// Package cache keeps in-memory copies of stored data that are never stale. A
// reader names the version that it saw in the database, and gets a copy that is
// at exactly that version or was read later; so there are no expiry times and no
// invalidation messages.
package cache

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// State is a copy with the version that it has reached and its size in bytes.
type State[Copy any] struct {
	Copy    Copy
	Version db.Version
	Size    int64
}

// Refresh brings a copy to the stored version. The first time, held
// is the zero State. One refresh runs per key at a time; if it changes the copy
// in place, the copy needs its own lock against readers.
type Refresh[Key comparable, Copy any] func(ctx context.Context, key Key, held State[Copy]) (State[Copy], error)

// Copies holds one copy per key, and drops the least recently used ones when
// together they outgrow a budget.
type Copies[Key comparable, Copy any] struct {
	budget  int64
	refresh Refresh[Key, Copy]

	mu      sync.Mutex
	entries *simplelru.LRU[Key, *entry[Copy]]
	size    int64

	noRoom sync.Map // the keys whose copies lately did not fit, each with errMadeRoom or errNoRoom
}

type entry[Copy any] struct {
	State[Copy]

	loaded  bool
	running *refreshRun
}

type refreshRun struct {
	done chan struct{}
	err  error
}

// New returns an empty set of copies with a budget in bytes.
func New[Key comparable, Copy any](budget int64, refresh Refresh[Key, Copy]) *Copies[Key, Copy] {
	entries, _ := simplelru.NewLRU[Key, *entry[Copy]](math.MaxInt, nil) // fails only for a size below 1
	return &Copies[Key, Copy]{budget: budget, refresh: refresh, entries: entries}
}

// At returns the key's copy at the given version, or else as it is stored now.
// A copy with a higher number will not do, since the database may have gone back.
func (c *Copies[Key, Copy]) At(ctx context.Context, key Key, version db.Version) (Copy, error) {
	return c.getWithRoom(ctx, key, &version)
}

// Latest returns the key's copy as it is stored now.
func (c *Copies[Key, Copy]) Latest(ctx context.Context, key Key) (Copy, error) {
	return c.getWithRoom(ctx, key, nil)
}

// get waits for a refresh unless the copy is at the wanted version. A refresh
// outlives the caller that started it, and holds up no other key.
func (c *Copies[Key, Copy]) get(ctx context.Context, key Key, wanted *db.Version) (Copy, error) {
	var none Copy
	c.mu.Lock()
	held, ok := c.entries.Get(key)
	if !ok {
		held = &entry[Copy]{}
		c.entries.Add(key, held)
	}
	// A refresh that is already running may have read too early. Any later one has not.
	tooEarly, fresh := held.running, false
	for !fresh && (wanted == nil || !held.loaded || held.Version != *wanted) {
		if held.running == nil {
			held.running = &refreshRun{done: make(chan struct{})}
			go c.run(context.WithoutCancel(ctx), key, held, held.State)
		}
		running := held.running
		c.mu.Unlock()
		select {
		case <-running.done:
		case <-ctx.Done():
			return none, ctx.Err()
		}
		if running.err != nil {
			return none, running.err
		}
		fresh = running != tooEarly
		c.mu.Lock()
	}
	defer c.mu.Unlock()
	return held.Copy, nil
}

func (c *Copies[Key, Copy]) run(ctx context.Context, key Key, held *entry[Copy], before State[Copy]) {
	after, err := c.refreshWithinLimit(ctx, key, before)

	c.mu.Lock()
	defer c.mu.Unlock()
	held.running.err = err
	close(held.running.done)
	held.running = nil
	if err != nil {
		return
	}
	held.State, held.loaded = after, true
	if current, _ := c.entries.Peek(key); current != held {
		return // evicted meanwhile: its waiters use it, and then it is garbage
	}
	c.size += after.Size - before.Size
	c.entries.Get(key)
	for c.size > c.budget && c.entries.Len() > 1 {
		_, oldest, _ := c.entries.RemoveOldest()
		c.size -= oldest.Size
	}
}

// tryRefresh turns a panic into an error. A refresh parses what users stored, and
// runs outside any request, where one odd document would end the process for all.
func (c *Copies[Key, Copy]) tryRefresh(ctx context.Context, key Key, before State[Copy]) (after State[Copy], err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a refresh panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return c.refresh(ctx, key, before)
}
