package bounds

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func wantOverLimit(t *testing.T, answer *harness.Response) {
	t.Helper()
	if answer.Want(http.StatusTooManyRequests).Header.Get("Retry-After") == "" {
		t.Error("the refusal does not say when to come back")
	}
}

// untilRefused calls send until the status is not 200, and returns the last response. It tries up
// to 40 times, which exceeds the burst even if a slow run refills some of it.
func untilRefused(send func() *harness.Response) (answer *harness.Response) {
	for range 40 {
		if answer = send(); answer.Status != http.StatusOK {
			break
		}
	}
	return answer
}

func TestEachKeyAndEachPersonHasARate(t *testing.T) {
	in := harness.Start(t, harness.Options{Env: harness.Env{"GOCLAW_API_REQUESTS_PER_MINUTE": "1"}})
	eager := in.Client().As(in.Operator().CreateKey("eager@example.test", "operator.read").Secret)
	other := in.Client().As(in.Operator().CreateKey("other@example.test", "operator.read").Secret)

	refusal := untilRefused(func() *harness.Response { return eager.Get("/v1/agents") })
	wantOverLimit(t, refusal)
	assert.Equal(t, "the code", refusal.Problem().Code, "too_many_requests")
	other.Get("/v1/agents").OK()
	untilRefused(func() *harness.Response { return in.Operator().Get("/v1/agents") }).OK()

	owner, viewer := in.Owner(), in.SignedIn("viewer@example.test", "viewer")
	wantOverLimit(t, untilRefused(func() *harness.Response { return viewer.Page("/agents") }).Shows("too many requests"))
	owner.Page("/agents").OK()
}

func TestEachKeyHasALimitOnRequestsInFlight(t *testing.T) {
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_API_MAX_CONCURRENT_REQUESTS": "2"}})
	key := in.Operator().CreateKey("eager@example.test", "operator.read").Secret
	eager := in.Client().As(key)

	// A request is in flight while the server waits for its body.
	stall := func(token string) io.Closer {
		conn := eager.Dial()
		fmt.Fprintf(conn, "POST /v1/skills/search HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n", token)
		asked := make([]byte, len("HTTP/1.1 100"))
		_, err := io.ReadFull(conn, asked)
		assert.NoError(t, err)
		assert.Equal(t, "the answer to the headers", string(asked), "HTTP/1.1 100")
		return conn
	}
	first := stall(key)
	for _, token := range []string{key, in.Token, in.Token, in.Token} {
		stall(token)
	}
	refusal := eager.Get("/v1/agents")
	wantOverLimit(t, refusal)
	assert.Equal(t, "the code", refusal.Problem().Code, "too_many_concurrent_requests")
	in.Client().As(in.Operator().CreateKey("other@example.test", "operator.read").Secret).Get("/v1/agents").OK()

	first.Close()
	harness.Eventually(t, "the slot is free", func() bool { return eager.Get("/v1/agents").Status == http.StatusOK })
}

func TestTheCommandWaitsForRoomUnderItsKeysRate(t *testing.T) {
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_API_REQUESTS_PER_MINUTE": "20"}})
	key := in.Operator().CreateKey("eager@example.test", "operator.read").Secret
	wantOverLimit(t, untilRefused(func() *harness.Response { return in.Client().As(key).Get("/v1/agents") }))

	list := in.CLI("agents", "list")
	list.Env["DEWEE_API_KEY"] = key
	if listed := list.MustRun(t); !strings.Contains(listed, "default") {
		t.Errorf("it listed %q", listed)
	}
}
