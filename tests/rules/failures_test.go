package rules

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestFailuresAreLimitedPerPresentedValue(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, harness.Start(t, harness.Options{Env: harness.Env{"GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE": "2"}}))
	guesser := w.anonymous.As(unknownKey())
	wantOverLimit(t, wantAllowance(t, 2, 2, http.StatusUnauthorized, func(n int) *harness.Response {
		return mcpAt(guesser, []string{endpoint, legacy}[n%2]).Do("tools/list", nil)
	}), "too_many_failures")

	list(w.anonymous.As(unknownKey())).Want(http.StatusUnauthorized)
	list(w.reader()).Want(http.StatusOK)
	for range 10 {
		list(w.anonymous).Want(http.StatusUnauthorized) // a request with no token does not count as a failure
	}

	guesser = w.anonymous.As(unknownKey())
	wantRetry(t, wantAllowance(t, 2, 60, http.StatusUnauthorized, func(int) *harness.Response {
		return guesser.Get("/v1/agents")
	}), http.StatusTooManyRequests)
}

func TestPastTheGlobalLimitNewValuesAreNotTracked(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Env: harness.Env{
		"GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE": "1", "GOCLAW_MCP_PUBLIC_GLOBAL_FAILURES_PER_MINUTE": "1",
	}})
	w := newWorkspace(t, in)
	revoked := w.operator.ReadKey()
	w.operator.Revoke(revoked)

	tracked, untracked := w.anonymous.As(unknownKey()), w.anonymous.As(unknownKey())
	list(tracked).Want(http.StatusUnauthorized)
	for range 5 {
		list(untracked).Want(http.StatusUnauthorized)
	}
	wantOverLimit(t, list(tracked), "too_many_failures")
	list(w.reader()).Want(http.StatusOK)

	list(w.as(revoked)).Want(http.StatusUnauthorized)
	for range 7 {
		wantOverLimit(t, list(w.as(revoked)), "too_many_failures")
	}
	traces := w.awaitTracesUntil(t, "status=refused", func(traces []trace) bool { return len(traces) > 0 && traces[0].Attempts >= 7 })
	var attempts []int
	for _, refusal := range traces {
		assert.DeepEqual(t, "reason", refusal.Reason, "credential_revoked")
		attempts = append(attempts, refusal.Attempts)
	}
	assert.DeepEqual(t, "attempts on each trace", attempts, []int{7, 1})
}

func TestAFloodOfBadTokensOverflowsOnlyItsOwnTable(t *testing.T) {
	t.Parallel()
	const tableSize = 4096
	in := harness.Start(t, harness.Options{Layout: harness.Serve, TestTools: true, Env: harness.Env{
		"GOCLAW_MCP_PUBLIC_FAILURES_PER_MINUTE":        "1",
		"GOCLAW_MCP_PUBLIC_GLOBAL_FAILURES_PER_MINUTE": "1000000",
		"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE":        "1",
		"GOCLAW_MCP_PUBLIC_MAX_CONCURRENT_TOOL_CALLS":  "1",
	}})
	w := newWorkspace(t, in)
	revoked := w.operator.ReadKey()
	w.operator.Revoke(revoked)
	spent, busy, oldest := w.reader(), w.reader(), w.anonymous.As(unknownKey())
	startWaiting(t, mcp(busy))
	list(oldest).Want(http.StatusUnauthorized)
	list(oldest).Want(http.StatusTooManyRequests)

	wantAllowance(t, 20, 1, http.StatusOK, func(n int) *harness.Response {
		if n == 15 {
			flood(t, w.anonymous, tableSize+8)
		}
		return list(spent)
	})
	wantOverLimit(t, search(busy, "anything"), "too_many_concurrent_calls")
	list(oldest).Want(http.StatusUnauthorized) // the longest idle entry was evicted
	list(w.reader()).Want(http.StatusOK)
	list(w.as(revoked)).Want(http.StatusUnauthorized)
	assert.DeepEqual(t, "reason", w.traces(t, "status=refused", 2)[0].Reason, "credential_revoked")
}

// flood presents this many different bad tokens, over a few kept connections.
func flood(t *testing.T, c harness.Client, values int) {
	t.Helper()
	const connections = 8
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()
	var senders sync.WaitGroup
	for range connections {
		senders.Go(func() {
			for range values / connections {
				if err := presentBadToken(&client, c); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	senders.Wait()
}

func presentBadToken(client *http.Client, c harness.Client) error {
	response, err := client.Do(c.As(unknownKey()).Request(http.MethodPost, endpoint, nil))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		return fmt.Errorf("a new bad token got %s", response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
