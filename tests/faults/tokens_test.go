package faults

import (
	"fmt"
	"io"
	"net/http"
	"sync"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestBadTokensLeaveMemoryFlatAndGoodKeysWorking(t *testing.T) {
	const (
		tokens = 100_000
		// After this many tokens, the heaps and the pools have reached their working size.
		warmUp = 20_000
		// Remembering each later token in the table of failures would take more than this.
		allowedGrowth = (tokens - warmUp) * 200
	)
	in := harness.Start(t, harness.Options{Env: harness.RaisedLimits()})
	in.Operator().PutDocument("default", harness.Document{Path: "a.md", Content: "Still here."})
	good := in.Client().As(in.Operator().ReadKey().Secret).MCP(harness.Era2026)

	presentBadTokens(t, in, good, 0, warmUp)
	logged, before := len(in.Logs()), map[int]int{}
	for _, pid := range bothProcesses(in) {
		before[pid] = residentBytes(t, pid)
	}
	presentBadTokens(t, in, good, warmUp, tokens)
	for pid, held := range before { // separately, or memory that one frees could hide the other's growth
		t.Logf("a process went from %d KB to %d KB", held/1000, residentBytes(t, pid)/1000)
		awaitResident(t, held+allowedGrowth, pid)
	}

	if grown := len(in.Logs()) - logged; grown > 10_000 {
		t.Errorf("the logs grew by %d bytes", grown)
	}
	if refused := in.Operator().Traces("status=refused"); len(refused) > 0 {
		t.Errorf("made-up tokens left traces: %+v", refused[0])
	}
	fresh := in.Operator().ReadKey()
	in.Client().As(fresh.Secret).MCP(harness.Era2026).Call("memory_search", harness.Object{"query": "here"}).Hits()
}

// presentBadTokens sends each numbered token once, and one valid call from the same address for
// every hundred. The tokens look like keys, so each costs a database read.
func presentBadTokens(t *testing.T, in *harness.Instance, good harness.MCP, from, to int) {
	t.Helper()
	const connections = 32
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	defer client.CloseIdleConnections()
	send := func(request *http.Request, want int) {
		response, err := client.Do(request)
		if err != nil {
			t.Error(err)
			return
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != want {
			t.Errorf("status %d, want %d: %s (%v)", response.StatusCode, want, body, err)
		}
	}
	var senders sync.WaitGroup
	for sender := range connections {
		senders.Go(func() {
			for n := from + sender; n < to && !t.Failed(); n += connections {
				send(in.Client().As(fmt.Sprintf("goclaw_%032x", n)).MCP(harness.Era2025).Request("ping", nil), http.StatusUnauthorized)
				if n%100 == 0 {
					send(good.Request("tools/call", harness.Object{"name": "memory_get", "arguments": harness.Object{"path": "a.md"}}), http.StatusOK)
				}
			}
		})
	}
	senders.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// bothProcesses returns the ids of `dewee up` and its gateway.
func bothProcesses(in *harness.Instance) []int {
	return []int{in.Runtimes[0].PID(), in.Runtimes[0].Children()[0]}
}

func residentBytes(t *testing.T, pids ...int) (total int) {
	t.Helper()
	for _, pid := range pids {
		memory, err := (&process.Process{Pid: int32(pid)}).MemoryInfo()
		if err != nil {
			t.Fatal(err)
		}
		total += int(memory.RSS)
	}
	return total
}

// awaitResident waits until the processes' resident memory is at most this many bytes. Garbage
// collection can take a while.
func awaitResident(t *testing.T, most int, pids ...int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d KB of memory are down to %d KB", residentBytes(t, pids...)/1000, most/1000), func() bool {
		return residentBytes(t, pids...) <= most
	})
}
