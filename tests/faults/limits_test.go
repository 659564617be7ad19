package faults

import (
	"crypto/rand"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	// burst is how many calls a rate of 1 a minute allows during a test.
	burst = 20
	// patientRedis sets a long read timeout, so that a busy machine is not mistaken for an unresponsive Redis.
	patientRedis = "?read_timeout=30s"
)

type redisServer struct {
	*harness.Process

	t                 *testing.T
	address, password string
}

func startRedis(t *testing.T) *redisServer {
	t.Helper()
	program, err := exec.LookPath("redis-server")
	if err != nil {
		testenv.Missing(t, "Redis", "install redis-server")
	}
	r := &redisServer{t: t, address: testenv.FreeAddress(t), password: rand.Text()}
	_, port, _ := net.SplitHostPort(r.address)
	args := []string{"--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", r.password}
	r.Process = harness.NewProcess(t, harness.Command{Path: program, Args: args, Dir: harness.TempDir(t)}, "")
	r.start()
	return r
}

func (r *redisServer) start() {
	r.Launch()
	harness.Eventually(r.t, "Redis listens", func() bool {
		conn, err := net.Dial("tcp", r.address)
		return err == nil && conn.Close() == nil
	})
}

func (r *redisServer) urlAt(address string) string { return "redis://:" + r.password + "@" + address }

// replicas starts two runtimes that share this Redis server.
func (r *redisServer) replicas(env harness.Env) *harness.Instance {
	in := replicas(r.t, env.With(harness.Env{"GOCLAW_REDIS_URL": r.urlAt(r.address) + patientRedis}))
	awaitRedis(r.t, in, "connected")
	return in
}

func awaitRedis(t *testing.T, in *harness.Instance, state string) {
	t.Helper()
	for _, runtime := range in.Runtimes {
		harness.Eventually(t, "Redis is "+state, func() bool {
			var status struct{ Redis string }
			in.Operator().At(runtime.URL).Get("/v1/mcp/public/status").OK().Decode(&status)
			return status.Redis == state
		})
	}
}

// onEach returns a client of the first runtime and one of the last, with one new key of the operator's tenant.
func onEach(in *harness.Instance, operator harness.Client) (first, last harness.Client) {
	reader := in.Client().As(operator.ReadKey().Secret)
	return reader.At(in.Runtimes[0].URL), reader.At(in.Runtimes[len(in.Runtimes)-1].URL)
}

// wantServed sends more calls than the limit allows, alternating between the clients. Exactly want
// must be served, and the rest rate limited.
func wantServed(t *testing.T, want int, clients ...harness.Client) {
	t.Helper()
	served, start := 0, time.Now()
	for n := range 3 * burst {
		switch r := exchange(searchRequest(clients[n%len(clients)])); {
		case r.status == http.StatusOK:
			served++
		case r.status != http.StatusTooManyRequests || r.retryAfter == "" || !strings.Contains(r.body, "rate_limited"):
			t.Fatal(r)
		}
	}
	if served != want {
		t.Errorf("%d calls were served in %v, want %d", served, time.Since(start), want)
	}
}

// occupy makes a call that stays in flight until its stream is closed.
func occupy(t *testing.T, c harness.Client) *harness.Stream {
	t.Helper()
	call := c.MCP(harness.Era2026).Open("tools/call", harness.Object{"name": "test_wait", "_meta": harness.Object{"progressToken": 1}})
	if call.Status != http.StatusOK {
		t.Fatalf("a call within the limit got %d", call.Status)
	}
	call.Message()
	return call
}

func wantTooMany(t *testing.T, c harness.Client, why string) {
	t.Helper()
	if r := exchange(searchRequest(c)); r.status != http.StatusTooManyRequests || !strings.Contains(r.body, why) {
		t.Errorf("got %v, want 429 and %q", r, why)
	}
}

func awaitSearch(t *testing.T, c harness.Client, status int, what string) {
	t.Helper()
	harness.Eventually(t, what, func() bool { return exchange(searchRequest(c)).status == status })
}

func TestTheRateHoldsAcrossReplicasWhileRedisIsUp(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	in := redis.replicas(harness.Env{"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE": "1"})
	wantServedOnBoth := func(want int) {
		t.Helper()
		a, b := onEach(in, in.Operator())
		wantServed(t, want, a, b)
	}
	wantServedOnBoth(burst)

	redis.Kill()
	wantServedOnBoth(2 * burst)
	if status := in.CLI("mcp", "status").MustRun(t); !strings.Contains(status, "unavailable; this replica limits by itself") {
		t.Errorf("the status does not say so:\n%s", status)
	}
	in.Runtimes[0].Stop()
	in.Runtimes[0].Start() // it needs no Redis to start

	redis.start()
	awaitRedis(t, in, "connected")
	wantServedOnBoth(burst)
	logs := in.Runtimes[1].Logs()
	if strings.Count(logs, "limits by itself") != 1 || strings.Count(logs, "Redis is back") != 1 || strings.Contains(in.Logs(), redis.password) {
		t.Error("the log should tell of the outage and of its end once each, without the password")
	}
}

func TestSlotsHoldAcrossReplicasUntilTheirReplicaDies(t *testing.T) {
	t.Parallel()
	redis := startRedis(t)
	in := redis.replicas(harness.RaisedLimits().With(harness.Env{
		"GOCLAW_MCP_PUBLIC_MAX_CONCURRENT_TOOL_CALLS": "2", "GOCLAW_MCP_PUBLIC_MAX_STREAMS": "1", "GOCLAW_MCP_PUBLIC_TOOL_CALL_TIMEOUT_SECONDS": "600",
	}))
	a, b := onEach(in, in.Operator())
	subscribe := func(c harness.Client) int {
		return c.MCP(harness.Era2026).Open("subscriptions/listen", harness.Object{"notifications": harness.Object{"resourcesListChanged": true}}).Status
	}
	if first, second := subscribe(a), subscribe(b); first != http.StatusOK || second != http.StatusTooManyRequests {
		t.Errorf("two streams got %d and %d", first, second)
	}
	occupy(t, a)
	second := occupy(t, b)
	wantTooMany(t, a, "too_many_concurrent_calls")
	wantTooMany(t, b, "too_many_concurrent_calls")
	second.Close()
	awaitSearch(t, b, http.StatusOK, "the slot is free")

	// After Redis loses its data, the runtime tells it again about the calls in flight.
	_, survivor := onEach(in, in.Operator())
	occupy(t, survivor)
	occupy(t, survivor)
	occupy(t, a)
	redis.Kill()
	awaitRedis(t, in, "unavailable")
	redis.start()
	awaitRedis(t, in, "connected")
	wantTooMany(t, b, "too_many_concurrent_calls")

	in.Runtimes[0].Kill()
	awaitSearch(t, b, http.StatusOK, "the killed replica's slots are free")
	harness.Eventually(t, "so is its stream's", func() bool { return subscribe(b) == http.StatusOK })
	in.Runtimes[0].Start()
	awaitRedis(t, in, "connected")
	time.Sleep(2 * time.Second) // the survivor's leases would now have lapsed too, had it not renewed them
	wantTooMany(t, survivor.At(in.Runtimes[0].URL), "too_many_concurrent_calls")
}

// The read timeout is long, so any call that waited for the unresponsive Redis would be clearly slow.
func TestNoCallWaitsForARedisKnownToBeSilent(t *testing.T) {
	t.Parallel()
	const patience = 8 * time.Second
	redis := startRedis(t)
	between := startRelay(t, redis.address)
	in := replicas(t, harness.Env{
		"GOCLAW_REDIS_URL":                      redis.urlAt(between.address) + "?read_timeout=" + patience.String(),
		"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE": "1", "GOCLAW_MCP_PUBLIC_MAX_CONCURRENT_TOOL_CALLS": "1",
	})
	awaitRedis(t, in, "connected")
	a, b := onEach(in, in.Operator())
	endsInTheSilence := occupy(t, a)

	resume := between.silence(t)
	first, second := onEach(in, in.Operator())
	if r := exchange(searchRequest(first)); r.status != http.StatusOK {
		t.Errorf("the call that met the silence got %v", r)
	}
	awaitRedis(t, in, "unavailable")
	endsInTheSilence.Close()
	start := time.Now()
	wantServed(t, 2*burst-1, first, second)
	if took := time.Since(start); took >= patience {
		t.Errorf("the calls took %v", took)
	}

	resume()
	awaitRedis(t, in, "connected")
	if r := exchange(searchRequest(b)); r.status != http.StatusOK {
		t.Errorf("a call that ended in the silence kept its slot: %v", r)
	}
}

func TestATenantsCredentialsShareItsBudget(t *testing.T) {
	t.Parallel()
	env := harness.RaisedLimits().With(harness.Env{
		"GOCLAW_MCP_PUBLIC_TENANT_REQUESTS_PER_MINUTE": "1", "GOCLAW_MCP_PUBLIC_TENANT_MAX_CONCURRENT_TOOL_CALLS": "2",
	})
	for name, start := range map[string]func(*testing.T) *harness.Instance{
		"on one runtime": func(t *testing.T) *harness.Instance {
			return harness.Start(t, harness.Options{TestTools: true, Env: env})
		},
		"across replicas": func(t *testing.T) *harness.Instance { return startRedis(t).replicas(env) },
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t)
			twoKeys := func(tenant string) (ann, bob harness.Client) {
				operator := in.Operator().In(in.Operator().CreateTenant(tenant).ID)
				ann, _ = onEach(in, operator)
				_, bob = onEach(in, operator)
				return ann, bob
			}
			ann, bob := twoKeys("busy")
			occupy(t, ann)
			occupy(t, bob)
			wantTooMany(t, ann, "this workspace has too many calls in flight")

			ann, bob = twoKeys("eager")
			wantServed(t, burst, ann, bob)
			wantTooMany(t, bob, "this workspace has made too many requests")
			if status := in.CLI("mcp", "status").MustRun(t); !strings.Contains(status, "2 calls at once per workspace") {
				t.Errorf("the status lacks the budget:\n%s", status)
			}
		})
	}
}
