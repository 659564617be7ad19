package websearch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

const (
	secret    = "s3cret-of-the-provider"
	perMinute = 120
)

// oneResult holds each provider's response with one result, and noResult its response with none.
var (
	oneResult = map[string]string{
		"brave":   `{"type":"search","web":{"type":"search","results":[{"title":"Go","url":"https://go.test/","description":"It&#x27;s <strong>fast</strong>"}]}}`,
		"tavily":  `{"query":"q","answer":null,"results":[{"title":"Go","url":"https://go.test/","content":"It's fast","score":0.9,"raw_content":null}]}`,
		"searxng": `{"query":"q","results":[{"title":"Go","url":"https://go.test/","content":"It's fast"}],"unresponsive_engines":[["qwant","timeout"]]}`,
	}
	noResult = map[string]string{
		"brave":   `{"type":"search","query":{"original":"q"},"mixed":{"type":"mixed","main":[]}}`,
		"tavily":  `{"query":"q","results":[]}`,
		"searxng": `{"query":"q","results":[],"unresponsive_engines":[]}`,
	}
)

// serve returns a service whose one provider is the handler, and its log.
func serve(t *testing.T, provider string, handler http.HandlerFunc) (*Service, *bytes.Buffer) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	settings := map[string]config.WebSearch{
		"brave":   {BraveURL: server.URL, BraveAPIKey: secret},
		"tavily":  {TavilyURL: server.URL, TavilyAPIKey: secret},
		"searxng": {SearxngURL: strings.Replace(server.URL, "//", "//me:"+secret+"@", 1)},
	}
	var log bytes.Buffer
	s, err := New(settings[provider], perMinute, slog.New(slog.NewTextHandler(&log, nil)))
	if err != nil {
		t.Fatal(err)
	}
	return s, &log
}

func respondWith(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func TestRequests(t *testing.T) {
	const (
		brave   = "GET /res/v1/web/search?count=5&"
		rest    = "q=q&result_filter=web&"
		plainly = "text_decorations=false"
		tavily  = `POST /search?{"query":"q","max_results":5,"search_depth":"basic","topic":"general"`
		searxng = "GET /search?format=json&"
		dates   = "2026-01-01to2026-03-31"
	)
	for _, c := range []struct {
		provider, country, language, freshness string
		want                                   string
		ignored                                []string
	}{
		{"brave", "", "", "", brave + rest + plainly, nil},
		{"brave", "uk", "en_GB", "Week", brave + "country=GB&freshness=pw&" + rest + "search_lang=en-gb&" + plainly, nil},
		{"brave", "", "ja", dates, brave + "freshness=" + dates + "&" + rest + "search_lang=jp&" + plainly, nil},
		{"brave", "", "zh-TW", "", brave + rest + "search_lang=zh-hant&" + plainly, nil},
		{"brave", "", "pt", "", brave + rest + "search_lang=pt-br&" + plainly, nil},
		{"brave", "VN", "sw", "", brave + "country=ALL&" + rest + plainly, []string{"country", "search_lang"}},
		{"tavily", "", "", "", tavily + "}", nil},
		{"tavily", "cz", "jp", "pm", tavily + `,"country":"czech republic","language":"ja","filter_by_language":true,"time_range":"month"}`, nil},
		{"tavily", "HK", "yue", dates, tavily + `,"start_date":"2026-01-01","end_date":"2026-03-31"}`, []string{"country", "search_lang"}},
		{"tavily", "", "", "2026-01-31to2026-01-31", tavily + `,"start_date":"2026-01-31","end_date":"2026-02-01"}`, nil},
		{"searxng", "ALL", "", "", searxng + "q=q", nil},
		{"searxng", "AT", "de", "pd", searxng + "language=de-AT&q=q&time_range=day", nil},
		{"searxng", "", "vi", "", searxng + "language=vi&q=q", nil},
		{"searxng", "", "zh-hant", "", searxng + "language=zh-TW&q=q", nil},
		{"searxng", "DE", "", dates, searxng + "q=q", []string{"country", "freshness"}},
	} {
		t.Run(strings.Join([]string{c.provider, c.country, c.language, c.freshness}, " "), func(t *testing.T) {
			s, _ := serve(t, c.provider, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if got := r.Method + " " + r.URL.Path + "?" + r.URL.RawQuery + string(body); got != c.want {
					t.Errorf("sent %s\nwant %s", got, c.want)
				}
				_, password, _ := r.BasicAuth()
				keys := map[string]string{
					"brave": r.Header.Get("X-Subscription-Token"), "searxng": password,
					"tavily": strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "),
				}
				if keys[c.provider] != secret {
					t.Errorf("the key was not sent: %v", r.Header)
				}
				fmt.Fprint(w, oneResult[c.provider])
			})
			got, err := s.search(t.Context(), &tool.Call{}, Request{Query: " q\n", Country: c.country, SearchLang: c.language, Freshness: c.freshness})
			want := Response{
				Untrusted: true, Notice: untrustedNotice, Count: 1, Provider: c.provider, IgnoredFilters: c.ignored,
				Results: []Result{{Title: "Go", URL: "https://go.test/", Snippet: "It's fast"}},
			}
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("got %+v, %v\nwant %+v", got, err, want)
			}
		})
	}
}

func TestNothingMatches(t *testing.T) {
	for provider, body := range noResult {
		s, _ := serve(t, provider, respondWith(http.StatusOK, body))
		if found, err := s.search(t.Context(), &tool.Call{}, Request{Query: "q"}); err != nil || found.Count != 0 || found.Hint == "" {
			t.Errorf("%s: got %+v, %v", provider, found, err)
		}
	}
}

func TestFailuresAreNamedAndHoldNoSecret(t *testing.T) {
	type failure struct {
		provider string
		handler  http.HandlerFunc
		want     string
	}
	braveError := func(status int, code string) http.HandlerFunc {
		return respondWith(status, `{"type":"ErrorResponse","error":{"code":"`+code+`","detail":"`+secret+`"}}`)
	}
	tavilyError := `{"detail":{"error":"` + secret + `"}}`
	failures := []failure{
		{"brave", braveError(422, "SUBSCRIPTION_TOKEN_INVALID"), "GOCLAW_BRAVE_API_KEY"},
		{"brave", braveError(429, "QUOTA_LIMITED"), "quota"},
		{"brave", braveError(429, "RATE_LIMITED"), "rate limit"},
		{"brave", braveError(422, secret), "HTTP 422"},
		{"tavily", respondWith(401, tavilyError), "GOCLAW_TAVILY_API_KEY"},
		{"tavily", respondWith(429, tavilyError), "rate limit"},
		{"tavily", respondWith(432, tavilyError), "quota"},
		{"tavily", respondWith(433, tavilyError), "quota"},
		{"searxng", respondWith(401, secret), "GOCLAW_SEARXNG_URL"},
		{"searxng", respondWith(403, "<h1>Forbidden</h1>"), "search.formats"},
		{"searxng", respondWith(200, `{"results":[],"unresponsive_engines":[["google","CAPTCHA"],["`+secret+`","timeout"]]}`), "2 of its engines"},
	}
	var followed atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { followed.Store(true) }))
	defer elsewhere.Close()
	for provider := range oneResult {
		failures = append(failures,
			failure{provider, respondWith(502, secret), "HTTP 502"},
			failure{provider, respondWith(200, "<html>"+secret), "not search results"},
			failure{provider, respondWith(200, `{"error":"`+secret+`"}`), "not search results"},
			failure{provider, respondWith(200, oneResult[provider]+strings.Repeat(" ", maxResponseBytes)), "more than"},
			failure{provider, respondWith(200, `{"results":[`+strings.Repeat("{},", 600_000)+"{}]}"), "names and values"},
			failure{provider, respondWith(200, strings.Replace(oneResult[provider], `"url"`, `"link"`, 1)), "cannot be shown"},
			failure{provider, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect).ServeHTTP, "redirect"},
			failure{provider, func(w http.ResponseWriter, _ *http.Request) {
				conn, _, _ := http.NewResponseController(w).Hijack()
				fmt.Fprint(conn, secret+"\r\n\r\n") // net/http quotes a malformed status line
				conn.Close()
			}, "did not complete"})
	}
	for _, c := range failures {
		s, log := serve(t, c.provider, c.handler)
		_, err := s.search(t.Context(), &tool.Call{}, Request{Query: "private words"})
		told, _ := db.ToFault(err)
		if told.Code != CodeFailed || !strings.Contains(told.Message, c.want) || !strings.Contains(log.String(), c.want) {
			t.Errorf("%s: got %v, want %q", c.provider, err, c.want)
		}
		if all := told.Message + log.String(); strings.Contains(all, secret) || strings.Contains(all, "private") {
			t.Errorf("%s gave away the key or the query: %s", c.provider, all)
		}
	}
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

// onlyHost is a transport on which only the named host answers.
type onlyHost string

func (host onlyHost) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != string(host) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(oneResult[r.URL.Host]))}, nil
}

func TestEachUserHasOneAllowance(t *testing.T) {
	s, err := New(config.WebSearch{BraveAPIKey: secret, BraveURL: "http://brave"}, perMinute, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	s.client.Transport = onlyHost("brave")
	synctest.Test(t, func(t *testing.T) {
		wantAllowed := func(want int, tenant, user, key string) {
			t.Helper()
			call, allowed := &tool.Call{Caller: access.Caller{Principal: access.Principal{TenantID: tenant, UserID: user, KeyID: key}}}, 0
			for range 30 {
				if _, err := s.search(t.Context(), call, Request{Query: "q"}); err == nil {
					allowed++
				} else if !fault.Is(err, fault.KindRateLimited) {
					t.Fatal(err)
				}
			}
			if allowed != want {
				t.Errorf("%q of %s searched %d times with the key %s, want %d", user, tenant, allowed, key, want)
			}
		}
		wantAllowed(20, "acme", "ann", "1")
		wantAllowed(0, "acme", "ann", "2")
		wantAllowed(20, "acme", "bob", "3")
		wantAllowed(20, "other", "ann", "4")
		wantAllowed(20, "acme", "", "5")
		wantAllowed(20, "acme", "", "6")
		time.Sleep(3 * time.Second)
		wantAllowed(6, "acme", "ann", "1")
	})
}

func TestEachProviderLeavesTimeForTheNext(t *testing.T) {
	settings := config.WebSearch{BraveAPIKey: secret, BraveURL: "http://brave", TavilyAPIKey: secret, TavilyURL: "http://tavily", SearxngURL: "http://searxng/search"}
	s, err := New(settings, perMinute, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		var progress []string
		call := &tool.Call{OnProgress: func(_, _ float64, message string) { progress = append(progress, message) }}
		within := func(deadline time.Duration) (Response, error) {
			ctx, cancel := context.WithTimeout(t.Context(), deadline)
			defer cancel()
			return s.search(ctx, call, Request{Query: "q"})
		}
		s.client.Transport = onlyHost("searxng")
		if found, err := within(time.Second); err != nil || found.Provider != "searxng" {
			t.Errorf("got %+v, %v", found, err)
		}
		if want := []string{"brave did not answer in time; trying tavily", "tavily did not answer in time; trying searxng"}; !slices.Equal(progress, want) {
			t.Errorf("progress was %q", progress)
		}

		s.client.Transport = onlyHost("")
		if _, err := within(time.Second); !fault.Is(err, fault.KindUnavailable) || strings.Count(err.Error(), "in time") != 3 {
			t.Errorf("with all silent, got %v", err)
		}
		start := time.Now()
		if _, err := within(time.Hour); err == nil || time.Since(start) != 3*providerTimeout {
			t.Errorf("with a distant deadline, got %v after %v", err, time.Since(start))
		}

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := s.search(ctx, call, Request{Query: "q"}); !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled, got %v", err)
		}
	})
}

func TestBadQuestions(t *testing.T) {
	for _, c := range []struct {
		Request

		want string
	}{
		{Request{Query: " "}, "empty"},
		{Request{Query: strings.Repeat("a ", 51)}, "50 words"},
		{Request{Query: strings.Repeat("é", 401)}, "400 characters"},
		{Request{Query: "q", Count: 11}, "count"},
		{Request{Query: "q", Count: -1}, "count"},
		{Request{Query: "q", Country: "Germany"}, "country"},
		{Request{Query: "q", Country: "EU"}, "country"},
		{Request{Query: "q", SearchLang: "english"}, "search_lang"},
		{Request{Query: "q", SearchLang: "x-own"}, "search_lang"},
		{Request{Query: "q", Freshness: "today"}, "freshness"},
		{Request{Query: "q", Freshness: "2026-02-01to2026-01-01"}, "freshness"},
		{Request{Query: "q", Freshness: "2026-02-01to2026-02-30"}, "freshness"},
	} {
		if _, err := c.parse(); !fault.Is(err, fault.KindInvalid) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c.Request, err)
		}
	}
}

func TestQueryStaysText(t *testing.T) {
	const typed = `c++ & "go" #1 &count=20 100%`
	s, _ := serve(t, "brave", func(w http.ResponseWriter, r *http.Request) {
		if got, _ := url.ParseQuery(r.URL.RawQuery); got.Get("q") != typed || len(got["count"]) != 1 {
			t.Errorf("sent %v", got)
		}
		fmt.Fprint(w, noResult["brave"])
	})
	if _, err := s.search(t.Context(), &tool.Call{}, Request{Query: typed}); err != nil {
		t.Error(err)
	}
}

func TestNoWordIsACommandToSearXNG(t *testing.T) {
	s, _ := serve(t, "searxng", func(w http.ResponseWriter, r *http.Request) {
		if got, want := r.URL.Query().Get("q"), "(!!) css (:not) a < b (<100) ms site:go.test (!go)"; got != want {
			t.Errorf("sent %q, want %q", got, want)
		}
		fmt.Fprint(w, noResult["searxng"])
	})
	// SearXNG is written in Python, which also splits words at \x1f.
	if _, err := s.search(t.Context(), &tool.Call{}, Request{Query: "!! css :not a < b <100 ms site:go.test\x1f!go"}); err != nil {
		t.Error(err)
	}
}

func TestPlain(t *testing.T) {
	for markup, want := range map[string]string{
		"<b>Go</b>pher &amp; <em>friends</em>":        "Gopher & friends",
		"one<br>two<p>three</p>\n\tfour":              "one two three four",
		"a<script>alert('<b>')</script>b<!-- c -->":   "a b",
		"the &lt;div&gt; element":                     "the <div> element",
		"Vec<String> when x < 3 and y<z":              "Vec<String> when x < 3 and y<z",
		"<title>a <b>b</b>":                           "a b",
		"red\x1b[31m\x00 \u202Etext\U000E0041 \u200D": "red[31m text \u200D",
	} {
		if got := htmlToText(markup); got != want {
			t.Errorf("plain(%q) = %q, want %q", markup, got, want)
		}
	}
}

func TestClean(t *testing.T) {
	got := sanitize([]Result{
		{URL: "javascript:alert(1)"}, {URL: "ftp://a.test/"}, {URL: "/relative"}, {URL: "https://me:pass@a.test/"},
		{URL: "https://a.test/?key=" + secret}, {URL: "https://a.test/", Snippet: "you sent <b>" + secret + "</b>"},
		{URL: "https://b.test/", Title: strings.Repeat("語", 200)}, {URL: "https://b.test/"},
		{URL: "http://c.test/"}, {URL: "http://d.test/"},
	}, 2, []string{secret})
	want := []Result{{URL: "https://b.test/", Title: strings.Repeat("語", 100) + "…"}, {URL: "http://c.test/"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
