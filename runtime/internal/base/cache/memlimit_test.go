package cache

import (
	"context"
	"errors"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestACopyIsRefusedOnlyIfItDoesNotFitByItself(t *testing.T) {
	var copies *Cache[string, string]
	tries := map[string]int{}
	copies = New(100, func(_ context.Context, key string, _ State[string]) (State[string], error) {
		tries[key]++
		if key == "huge" || key == "large" && copies.entries.Len() > 1 {
			return State[string]{}, errMemoryLimit
		}
		return State[string]{Value: key}, nil
	})
	for _, key := range []string{"small", "large"} {
		copied, err := copies.Latest(t.Context(), key)
		assert.NoError(t, err)
		assert.Equal(t, "the copy", copied, key)
	}
	for range 3 {
		if _, err := copies.Latest(t.Context(), "huge"); !errors.Is(err, errMemoryLimit) {
			t.Errorf("got %v", err)
		}
	}
	assert.Equal(t, "tries of the copy that never fits", tries["huge"], 2)
}
