package search_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

func TestOnlyThePoolIsReordered(t *testing.T) {
	// All six documents tie under BM25, so the one with the exact phrase is the sixth candidate.
	documents := map[string]string{"6.md": "blue key rotation"}
	for i := range 5 {
		documents[fmt.Sprintf("%d.md", i+1)] = "key blue rotation"
	}
	ix := indexOf(documents)
	for _, test := range []struct {
		limit, pool int
		want        []string
	}{
		{1, 0, []string{"6.md"}},
		{1, 6, []string{"6.md"}},
		{1, 5, []string{"1.md"}},
		{3, 2, []string{"1.md", "2.md", "3.md"}},
		{1, 1000, []string{"6.md"}},
	} {
		got := keys(search.Search(search.Query{Text: "key rotation", Limit: test.limit, Pool: test.pool}, ix))
		if !slices.Equal(got, test.want) {
			t.Errorf("%d of a pool of %d: found %v, want %v", test.limit, test.pool, got, test.want)
		}
	}
}
