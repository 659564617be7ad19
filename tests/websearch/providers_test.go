// Package websearch tests web search from outside: the built programs, through
// the gateway, against local servers that follow each provider's API.
package websearch

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

const (
	braveKey        = "brave-key-for-tests"
	tavilyKey       = "tvly-key-for-tests"
	searxngPassword = "searxng-password-for-tests"
)

// A mood is how a fake provider responds to a valid request.
type mood int

const (
	working mood = iota
	empty
	wrongKey
	overLimit
	broken // 200, with no search behind it
	leaking
	silent
)

// providers is one server that fakes Brave, Tavily and SearXNG, each under its own path.
type providers struct {
	url string

	mu    sync.Mutex
	moods map[string]mood
	asked []string // each request's provider, query and filters
}

// An api validates a request as its provider would, and responds in that provider's format.
type api func(r *http.Request, m mood) (question string, status int, body any)

func startProviders(t *testing.T) *providers {
	p, routes := &providers{}, http.NewServeMux()
	routes.Handle("GET /brave/res/v1/web/search", p.serve("brave", brave))
	routes.Handle("POST /tavily/search", p.serve("tavily", tavily))
	routes.Handle("GET /searxng/search", p.serve("searxng", searxng))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *providers) settings() harness.Env {
	return harness.RaisedLimits().With(harness.Env{
		"GOCLAW_BRAVE_API_KEY": braveKey, "GOCLAW_BRAVE_URL": p.url + "/brave",
		"GOCLAW_TAVILY_API_KEY": tavilyKey, "GOCLAW_TAVILY_URL": p.url + "/tavily",
		"GOCLAW_SEARXNG_URL": strings.Replace(p.url, "//", "//dewee:"+searxngPassword+"@", 1) + "/searxng",
	})
}

// set gives each provider a mood, and forgets what they were asked.
func (p *providers) set(brave, tavily, searxng mood) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.moods, p.asked = map[string]mood{"brave": brave, "tavily": tavily, "searxng": searxng}, nil
}

func (p *providers) questions() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.asked)
}

func (p *providers) serve(name string, answer api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		m := p.moods[name]
		question, status, body := answer(r, m)
		p.asked = append(p.asked, name+": "+question)
		p.mu.Unlock()
		switch m {
		case silent:
			<-r.Context().Done()
			return
		case leaking:
			_, password, _ := r.BasicAuth()
			status, body = http.StatusInternalServerError, object{"detail": fmt.Sprint(r.Header, password)}
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		json.NewEncoder(w).Encode(body) //nolint:errcheck // the test sees a reply that did not arrive
	}
}

func pages(m mood, count int, snippetField string) []object {
	found := []object{}
	for i := 0; i < count && m != empty; i++ {
		found = append(found, object{"title": fmt.Sprint("Page ", i), "url": fmt.Sprint("https://example.test/", i), snippetField: "<strong>Fish</strong> &amp; chips"})
	}
	return found
}

func brave(r *http.Request, m mood) (string, int, any) {
	q := r.URL.Query()
	question := strings.Join([]string{q.Get("q"), q.Get("country"), q.Get("search_lang"), q.Get("freshness")}, "|")
	refuse := func(status int, code string) (string, int, any) {
		return question, status, object{"type": "ErrorResponse", "error": object{"status": status, "code": code}}
	}
	count, _ := strconv.Atoi(q.Get("count"))
	switch {
	case m == wrongKey || r.Header.Get("X-Subscription-Token") != braveKey:
		return refuse(http.StatusUnprocessableEntity, "SUBSCRIPTION_TOKEN_INVALID")
	case q.Get("q") == "" || count < 1 || count > 20:
		return refuse(http.StatusUnprocessableEntity, "VALIDATION")
	case m == overLimit:
		return refuse(http.StatusTooManyRequests, "RATE_LIMITED")
	case m == broken:
		return question, http.StatusOK, object{}
	case m == empty:
		return question, http.StatusOK, object{"type": "search", "query": object{"original": q.Get("q")}}
	}
	return question, http.StatusOK, object{"type": "search", "web": object{"type": "search", "results": pages(m, count, "description")}}
}

func tavily(r *http.Request, m mood) (string, int, any) {
	var q struct {
		Query, Country, Language string
		MaxResults               int    `json:"max_results"`
		TimeRange                string `json:"time_range"`
	}
	err := json.NewDecoder(r.Body).Decode(&q)
	question := strings.Join([]string{q.Query, q.Country, q.Language, q.TimeRange}, "|")
	refusal := object{"detail": object{"error": "Refused."}}
	switch {
	case m == wrongKey || r.Header.Get("Authorization") != "Bearer "+tavilyKey:
		return question, http.StatusUnauthorized, refusal
	case err != nil || q.Query == "" || q.MaxResults > 20:
		return question, http.StatusBadRequest, refusal
	case m == overLimit:
		return question, 432, refusal
	case m == broken:
		return question, http.StatusOK, refusal
	}
	return question, http.StatusOK, object{"query": q.Query, "results": pages(m, q.MaxResults, "content"), "response_time": 0.1}
}

// searxng fakes SearXNG, which has no parameter for the number of results, behind a proxy that requires a password.
func searxng(r *http.Request, m mood) (string, int, any) {
	q := r.URL.Query()
	question := strings.Join([]string{q.Get("q"), q.Get("language"), q.Get("time_range")}, "|")
	_, password, _ := r.BasicAuth()
	switch {
	case m == wrongKey || password != searxngPassword:
		return question, http.StatusUnauthorized, "Unauthorized"
	case q.Get("q") == "" || q.Get("format") != "json":
		return question, http.StatusForbidden, "Forbidden"
	case m == overLimit:
		return question, http.StatusTooManyRequests, "Too Many Requests"
	case m == broken:
		return question, http.StatusOK, object{"results": []object{}, "unresponsive_engines": [][]string{{"duckduckgo", "timeout"}}}
	}
	return question, http.StatusOK, object{"query": q.Get("q"), "results": pages(m, 20, "content"), "unresponsive_engines": []string{}}
}
