package outside

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// A busy instance has a subscription open and a web search in flight, which its
// provider holds until release is called.
type busy struct {
	*harness.Instance

	reader       harness.MCP
	subscription *harness.Stream
	release      func()
	answer       <-chan string
}

func startBusy(t *testing.T, options harness.Options) busy {
	t.Helper()
	arrived, released := make(chan struct{}), make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-released:
			_, _ = io.WriteString(w, `{"results":[{"title":"Worth the wait","url":"https://example.test/"}]}`)
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(provider.Close)
	options.Env = harness.RaisedLimits().With(options.Env).With(harness.Env{"GOCLAW_SEARXNG_URL": provider.URL})

	answer := make(chan string, 1)
	b := busy{Instance: harness.Start(t, options), release: func() { close(released) }, answer: answer}
	b.reader = b.Client().As(b.Operator().ReadKey().Secret).MCP(harness.Era2026)
	b.subscription = b.reader.Open("subscriptions/listen", harness.Object{"notifications": harness.Object{"resourcesListChanged": true}})
	assert.Equal(t, "first message", b.subscription.Message().Method, "notifications/subscriptions/acknowledged")

	call := b.reader.Request("tools/call", harness.Object{"name": "web_search", "arguments": harness.Object{"query": "slow"}})
	go func() { answer <- send(call) }()
	select {
	case <-arrived:
	case early := <-answer:
		t.Fatalf("the call ended at once: %s", early)
	}
	return b
}

// send returns the answer's status line and body, or why there is none.
func send(request *http.Request) string {
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(body)
}

func awaitClosed(t *testing.T, origin string) {
	t.Helper()
	harness.Eventually(t, origin+" stops accepting", func() bool {
		conn, err := net.Dial("tcp", hostPort(origin))
		return err != nil || conn.Close() != nil
	})
}

// finishes checks that the stopping program ends the subscription, waits for the search, answers it
// once it is released, and then exits with 0.
func (b busy) finishes(t *testing.T, stopping *harness.Process) {
	t.Helper()
	if _, more := b.subscription.Next(); more {
		t.Error("the subscription goes on")
	}
	if !stopping.Running() {
		t.Error("the program did not wait for the call")
	}
	b.release()
	assert.Contains(t, <-b.answer, "200 OK", "Worth the wait")
	assert.Equal(t, "exit code", stopping.Wait(), 0)
}

// traced starts the stopped runtime again, and returns the status that the search's trace has.
func (b busy) traced() (status string) {
	runtime := b.Runtimes[0]
	runtime.Start()
	for _, trace := range b.Operator().At(runtime.URL).Traces("channel=mcp_public") {
		if trace.Name == "web_search" {
			status += trace.Status
		}
	}
	return status
}

func TestTheRuntimeDrains(t *testing.T) {
	t.Parallel()
	for name, postgres := range map[string]bool{"sqlite": false, "postgres": true} {
		t.Run(name, func(t *testing.T) {
			b := startBusy(t, harness.Options{Layout: harness.Split, Postgres: postgres})
			runtime := b.Runtimes[0]
			direct := b.Client().At(runtime.URL)
			direct.Get("/readyz").OK()

			runtime.Signal(syscall.SIGTERM)
			assert.Contains(t, string(b.subscription.Message().Result), `"complete"`)
			assert.Equal(t, "/readyz", direct.Get("/readyz").Want(http.StatusServiceUnavailable).Problem().Code, "draining")
			direct.Get("/health").OK()
			harness.Eventually(t, "new calls are refused", func() bool {
				refusal := b.reader.Do("tools/list", nil)
				return refusal.Status == http.StatusServiceUnavailable && refusal.Problem().Code == "draining" && refusal.Header.Get("Retry-After") != ""
			})
			b.finishes(t, runtime)
			assert.Equal(t, "the trace", b.traced(), "completed")
		})
	}
}

// Behind a Kubernetes Service or a platform's load balancer, only a new connection reaches the new
// runtime. So a stopping runtime must close the gateway's existing connections.
func TestAStoppingRuntimeShedsItsConnections(t *testing.T) {
	t.Parallel()
	b := startBusy(t, harness.Options{Layout: harness.Split})
	runtime := b.Runtimes[0]
	pooled, err := net.Dial("tcp", hostPort(runtime.URL))
	assert.NoError(t, err)
	defer pooled.Close()
	assert.NoError(t, pooled.SetDeadline(time.Now().Add(30*time.Second)))
	_, err = io.WriteString(pooled, "GET /readyz HTTP/1.1\r\nHost: runtime\r\n\r\n")
	assert.NoError(t, err)
	_, err = pooled.Read(make([]byte, 1))
	assert.NoError(t, err)

	runtime.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the runtime gives notice", func() bool { return strings.HasPrefix(send(get(t, runtime.URL+"/readyz")), "503") })
	reply, err := new(http.Transport).RoundTrip(get(t, runtime.URL+"/v1/agents"))
	assert.NoError(t, err)
	defer reply.Body.Close()
	assert.Equal(t, "whether a reply ends its connection", reply.Close, true)
	if _, err := io.ReadAll(pooled); err != nil {
		t.Errorf("the idle connection stays open: %v", err)
	}
	assert.Contains(t, string(b.subscription.Message().Result), `"complete"`)
	b.finishes(t, runtime)
}

func get(t *testing.T, url string) *http.Request {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	assert.NoError(t, err)
	return request
}

func TestTheGatewayDrains(t *testing.T) {
	t.Parallel()
	b := startBusy(t, harness.Options{Layout: harness.Split})
	b.Gateway.Signal(syscall.SIGTERM)
	awaitClosed(t, b.URL)
	b.finishes(t, b.Gateway)
	assert.Equal(t, "the gateway's log", b.Gateway.Logs(), "")
}

func TestUpDrains(t *testing.T) {
	t.Parallel()
	// A service manager signals every process of a unit.
	for name, everyProcess := range map[string]bool{"told alone": false, "told with its gateway": true} {
		t.Run(name, func(t *testing.T) {
			b := startBusy(t, harness.Options{})
			up := b.Runtimes[0]
			gateway := up.Children()[0]
			up.Signal(syscall.SIGTERM)
			if everyProcess {
				assert.NoError(t, syscall.Kill(gateway, syscall.SIGTERM))
			}
			awaitClosed(t, b.URL)
			assert.Contains(t, string(b.subscription.Message().Result), `"complete"`)
			b.finishes(t, up)
			if syscall.Kill(gateway, 0) == nil {
				t.Error("the gateway outlived dewee up")
			}
			assert.Equal(t, "the trace", b.traced(), "completed")
		})
	}
}

func TestACallThatOutlastsTheGraceIsCancelledAndTraced(t *testing.T) {
	t.Parallel()
	b := startBusy(t, harness.Options{Env: harness.Env{"GOCLAW_SHUTDOWN_GRACE_SECONDS": "1"}})
	assert.Equal(t, "exit code", b.Runtimes[0].Stop(), 0)
	assert.Contains(t, <-b.answer, "502", "may have been carried out")
	assert.Contains(t, b.Logs(), "GOCLAW_SHUTDOWN_GRACE_SECONDS has passed")
	assert.Equal(t, "the trace", b.traced(), "cancelled")
}

func TestStoppingOneOfTwoRuntimesFailsNoCall(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true, Env: harness.RaisedLimits()})
	reader, leaving := in.Client().As(in.Operator().ReadKey().Secret).MCP(harness.Era2026), in.Runtimes[0]
	in.Client().At(leaving.URL).Get("/readyz").OK() // as the gateway's next probe would
	search := func() {
		answer := send(reader.Request("tools/call", harness.Object{"name": "memory_search", "arguments": harness.Object{"query": "kiln"}}))
		if !strings.HasPrefix(answer, "200") {
			t.Fatal(answer)
		}
	}
	search()
	search()
	leaving.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the runtime has ended", func() bool {
		search()
		return !leaving.Running()
	})
	search()
	search()
}
