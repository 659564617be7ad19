package faults

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/tests/harness"
)

var loadClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: time.Minute}

// A reply is the result of one request. Its status is 0 if there was no response.
type reply struct {
	status       int
	body         string
	retryAfter   string
	began, ended time.Time
}

func (r reply) String() string { return fmt.Sprintf("%d %.300s", r.status, r.body) }

func (r reply) took() time.Duration { return r.ended.Sub(r.began) }

// exchange sends a request and returns the result. It never fails the test.
func exchange(request *http.Request) (r reply) {
	r.began = time.Now()
	defer func() { r.ended = time.Now() }()
	response, err := loadClient.Do(request)
	if err != nil {
		r.body = err.Error()
		return r
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		r.body = err.Error()
		return r
	}
	r.status, r.body, r.retryAfter = response.StatusCode, string(body), response.Header.Get("Retry-After")
	return r
}

func searchRequest(c harness.Client) *http.Request {
	return c.MCP(harness.Era2026).Request("tools/call", harness.Object{"name": "memory_search", "arguments": harness.Object{"query": "kiln"}})
}

// A load is a group of callers that each send calls in a loop.
type load struct {
	t       *testing.T
	cancel  context.CancelFunc
	callers sync.WaitGroup

	mu      sync.Mutex
	replies []reply
}

func startLoad(t *testing.T, callers int, call func() reply) *load {
	ctx, cancel := context.WithCancel(t.Context())
	l := &load{t: t, cancel: cancel}
	for range callers {
		l.callers.Go(func() {
			for ctx.Err() == nil {
				r := call()
				l.mu.Lock()
				l.replies = append(l.replies, r)
				l.mu.Unlock()
				if r.status != http.StatusOK {
					time.Sleep(5 * time.Millisecond) // a refusal is cheap, and a flood of them would starve a restart
				}
			}
		})
	}
	t.Cleanup(l.callers.Wait)
	return l
}

// await waits until n calls that begin from now on have had this status.
func (l *load) await(n, status int) {
	l.t.Helper()
	l.awaitFrom(time.Now(), n, status)
}

func (l *load) awaitFrom(from time.Time, n, status int) {
	l.t.Helper()
	harness.Eventually(l.t, fmt.Sprintf("%d more calls get %d", n, status), func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		found := 0
		for _, r := range slices.Backward(l.replies) {
			if r.ended.Before(from) {
				break
			}
			if r.status == status && r.began.After(from) {
				found++
			}
		}
		return found >= n
	})
}

// stop lets the calls in flight end, and returns every reply.
func (l *load) stop() []reply {
	l.cancel()
	l.callers.Wait()
	return l.replies
}

// wantAll stops the load, and fails the test unless each call had this status.
func (l *load) wantAll(status int) {
	l.t.Helper()
	replies := l.stop()
	others := slices.DeleteFunc(slices.Clone(replies), func(r reply) bool { return r.status == status })
	if len(others) > 0 {
		l.t.Errorf("%d of %d calls did not get %d; the first: %v", len(others), len(replies), status, others[0])
	}
	l.t.Logf("%d calls", len(replies))
}

// replicas starts two runtimes with the test tools on one PostgreSQL, behind the gateway.
func replicas(t *testing.T, env harness.Env) *harness.Instance {
	t.Helper()
	return harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true, TestTools: true, Env: env})
}
