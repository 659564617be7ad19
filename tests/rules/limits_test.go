package rules

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// wantAllowance makes attempts until one gets 429, and returns that response. The number of
// attempts before it must be at least burst, and at most burst plus what was refilled meanwhile.
func wantAllowance(t *testing.T, burst, perMinute, status int, attempt func(n int) *harness.Response) *harness.Response {
	t.Helper()
	for n, start := 0, time.Now(); ; n++ {
		r := attempt(n)
		if r.Status == http.StatusTooManyRequests {
			if n < burst {
				t.Errorf("limited after %d attempts, want %d", n, burst)
			}
			return r
		}
		r.Want(status)
		if allowance := burst + int(time.Since(start).Minutes()*float64(perMinute)); n >= allowance {
			t.Fatalf("attempt %d was let through, want only %d", n+1, allowance)
		}
	}
}

// ping returns a request of exactly this size.
func ping(size int) string {
	const message = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	return message + strings.Repeat(" ", size-len(message))
}

// chunked hides a body's length.
func chunked(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestTheDefaultLimits(t *testing.T) {
	t.Parallel()
	t.Run("are reported", func(t *testing.T) {
		var status struct{ Limits map[string]int }
		withTestTools.workspace(t).operator.Get("/v1/mcp/public/status").OK().Decode(&status)
		for name, want := range map[string]int{
			"max_body_bytes": 1 << 20, "requests_per_minute": 120, "burst": 20, "max_concurrent_tool_calls": 4,
			"tool_call_timeout_seconds": 60, "failures_per_minute": 60, "global_failures_per_minute": 600,
		} {
			assert.DeepEqual(t, name, status.Limits[name], want)
		}
	})
	t.Run("take a body of 1 MiB", func(t *testing.T) {
		reader := withTestTools.workspace(t).reader()
		send(reader, ping(1<<20)).Want(http.StatusOK)
		wantRefusal(t, reader.Raw(http.MethodPost, endpoint, "Content-Type: application/json", "Content-Length: 1048577"), http.StatusRequestEntityTooLarge)
	})
	t.Run("take a burst of 20 from each key, over both paths", func(t *testing.T) {
		w := withTestTools.workspace(t)
		reader := w.reader()
		wantOverLimit(t, wantAllowance(t, 20, 120, http.StatusOK, func(n int) *harness.Response {
			return mcpAt(reader, []string{endpoint, legacy}[n%2]).Do("tools/list", nil)
		}), "rate_limited")
		list(w.reader()).Want(http.StatusOK)
		harness.Eventually(t, "the budget refills", func() bool { return list(reader).Status == http.StatusOK })
	})
	t.Run("take four calls at once from each key, over both paths", func(t *testing.T) {
		w := withTestTools.workspace(t)
		reader := w.reader()
		for _, path := range []string{endpoint, legacy, endpoint, legacy} {
			startWaiting(t, mcpAt(reader, path))
		}
		wantOverLimit(t, search(reader, "anything"), "too_many_concurrent_calls")
		list(reader).Want(http.StatusOK)
		search(w.reader(), "anything").Hits()
	})
	t.Run("take 60 failures from each value", func(t *testing.T) {
		guesser := withTestTools.workspace(t).anonymous.As(unknownKey())
		wantOverLimit(t, wantAllowance(t, 60, 60, http.StatusUnauthorized, func(int) *harness.Response { return list(guesser) }), "too_many_failures")
	})
}

func TestTheBurstIsASixthOfAHigherRate(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE": "240"}})
	reader := newWorkspace(t, in).reader()
	wantAllowance(t, 40, 240, http.StatusOK, func(int) *harness.Response { return list(reader) })
}

func TestLoweredLimits(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{TestTools: true, Env: harness.Env{
		"GOCLAW_MCP_PUBLIC_MAX_BODY_BYTES":            "2000",
		"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE":       "1",
		"GOCLAW_MCP_PUBLIC_MAX_CONCURRENT_TOOL_CALLS": "1",
		"GOCLAW_MCP_PUBLIC_TOOL_CALL_TIMEOUT_SECONDS": "2",
	}})
	t.Run("cap a body, declared or chunked", func(t *testing.T) {
		reader := newWorkspace(t, in).reader()
		send(reader, ping(2000)).Want(http.StatusOK)
		send(reader, chunked(ping(2000))).Want(http.StatusOK)
		wantRefusal(t, send(reader, ping(2001)), http.StatusRequestEntityTooLarge)
		wantRefusal(t, send(reader, chunked(ping(2001))), http.StatusRequestEntityTooLarge)
	})
	t.Run("keep a burst of 20, which rotation does not renew", func(t *testing.T) {
		w := newWorkspace(t, in)
		key := w.operator.ReadKey()
		wantAllowance(t, 20, 1, http.StatusOK, func(n int) *harness.Response {
			if n == 10 {
				w.as(key).Post("/v1/api-keys/self/rotate", nil).OK().Decode(&key)
			}
			return list(w.as(key))
		})
	})
	t.Run("end a call at its deadline and free its slot", func(t *testing.T) {
		w := newWorkspace(t, in)
		session := mcp(w.reader())
		wantToolError(t, session.Call("test_wait", nil), "deadline")
		assert.DeepEqual(t, "tools still running", running(session), 0)
		assert.DeepEqual(t, "traced as failed", w.traces(t, "status=error", 1)[0].Name, "test_wait")
	})
}
