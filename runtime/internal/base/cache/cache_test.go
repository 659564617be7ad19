package cache

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// store is a fake database in which every key's value is the current version number.
type store struct {
	version, size int64
	loads         int
	gate          chan struct{} // if set, a refresh waits here after it has read
	err           error
}

func (s *store) refresh(context.Context, string, State[int64]) (State[int64], error) {
	s.loads++
	read, err := State[int64]{Value: s.version, Version: db.Version{Number: s.version}, Size: s.size}, s.err
	if s.gate != nil {
		<-s.gate
	}
	return read, err
}

func TestACopyIsRefreshedOnlyAtAnotherVersion(t *testing.T) {
	stored := &store{version: 1}
	copies := New(100, stored.refresh)
	for _, step := range []struct {
		version int64
		loads   int
	}{{1, 1}, {1, 1}, {2, 2}, {2, 2}, {1, 3}, {1, 3}} {
		stored.version = step.version
		if got, err := copies.At(t.Context(), "a", db.Version{Number: step.version}); got != step.version || err != nil || stored.loads != step.loads {
			t.Fatalf("%+v: got %d, %v after %d loads", step, got, err, stored.loads)
		}
	}
}

func TestAReaderIsNotServedByARefreshThatBeganBeforeItsWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stored := &store{version: 1, gate: make(chan struct{})}
		copies := New(100, stored.refresh)
		leaving, leave := context.WithCancel(t.Context())
		go func() {
			if _, err := copies.At(leaving, "a", db.Version{Number: 1}); !errors.Is(err, context.Canceled) {
				t.Errorf("the reader that left got %v", err)
			}
		}()
		synctest.Wait()
		leave()
		stored.version = 2
		go func() {
			if got, err := copies.At(t.Context(), "a", db.Version{Number: 2}); got != 2 || err != nil {
				t.Errorf("got %d, %v", got, err)
			}
		}()
		synctest.Wait()
		close(stored.gate)
		synctest.Wait()
	})
}

func TestAStaleCopyIsNeverAFallback(t *testing.T) {
	stored := &store{version: 1}
	copies := New(100, stored.refresh)
	if _, err := copies.At(t.Context(), "a", db.Version{Number: 1}); err != nil {
		t.Fatal(err)
	}
	stored.err = errors.New("down")
	if _, err := copies.At(t.Context(), "a", db.Version{Number: 2}); !errors.Is(err, stored.err) {
		t.Errorf("got %v", err)
	}
}

func TestTheLeastRecentlyUsedCopyLeavesFirst(t *testing.T) {
	stored := &store{version: 1, size: 40}
	copies := New(100, stored.refresh)
	for _, key := range []string{"a", "b", "a", "c"} {
		if _, err := copies.At(t.Context(), key, db.Version{Number: 1}); err != nil {
			t.Fatal(err)
		}
	}
	if kept := copies.entries.Keys(); len(kept) != 2 || kept[0] != "a" || kept[1] != "c" || copies.size != 80 {
		t.Errorf("kept %v in %d bytes", kept, copies.size)
	}
}

func TestAPanicFailsOnlyItsOwnKey(t *testing.T) {
	copies := New(100, func(_ context.Context, key string, _ State[string]) (State[string], error) {
		return State[string]{Value: key[:4]}, nil
	})
	if _, err := copies.At(t.Context(), "odd", db.Version{Number: 0}); err == nil {
		t.Error("a refresh that panicked gave a copy")
	}
	if got, err := copies.At(t.Context(), "good", db.Version{Number: 0}); got != "good" || err != nil {
		t.Errorf("the next key got %q, %v", got, err)
	}
}
