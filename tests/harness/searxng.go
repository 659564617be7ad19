package harness

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// SearXNG is a fake web search provider on loopback. It answers each query with one result, whose
// title is "About " followed by the query.
type SearXNG struct {
	// Env holds the setting that makes an instance use this provider.
	Env Env

	mu        sync.Mutex
	queries   []string
	hangQuery string
}

// StartSearXNG starts a provider that lasts until the test ends.
func StartSearXNG(tb testing.TB) *SearXNG {
	tb.Helper()
	provider := &SearXNG{}
	server := httptest.NewServer(http.HandlerFunc(provider.search))
	tb.Cleanup(server.Close)
	provider.Env = Env{"GOCLAW_SEARXNG_URL": server.URL}
	return provider
}

func (s *SearXNG) search(w http.ResponseWriter, r *http.Request) {
	query := r.FormValue("q")
	s.mu.Lock()
	hangs := query == s.hangQuery && !slices.Contains(s.queries, query)
	s.queries = append(s.queries, query)
	s.mu.Unlock()
	if hangs {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Content-Type", "application/json")
	page := Object{"title": "About " + query, "url": "https://example.test/page", "content": "All that is known."}
	_ = json.NewEncoder(w).Encode(Object{"query": query, "results": []Object{page}}) // the caller may have gone
}

// HangOnce makes the first request for the query hang until its client disconnects.
func (s *SearXNG) HangOnce(query string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangQuery = query
}

// Queries returns the queries received so far, in order.
func (s *SearXNG) Queries() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.queries)
}
