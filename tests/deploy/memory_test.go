package deploy

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// GOMEMLIMIT stands in for a container's memory limit, from which the runtime would derive Go's limit itself.
func TestTheRuntimeKeepsToItsMemoryLimit(t *testing.T) {
	in := harness.Start(t, harness.Options{Layout: harness.Serve})
	admin := in.Operator()
	admin.CreateAgent("small")
	admin.PutDocument("small", harness.Document{Path: "zebra.md", Content: "Zebras graze."})
	// Words that never repeat make an index many times the size of its text.
	random := rand.New(rand.NewPCG(1, 2))
	const logs = 24
	for i := range logs {
		var log strings.Builder
		for log.Len() < 512<<10 {
			fmt.Fprintf(&log, "%x %x %x\n", random.Uint32(), random.Uint32(), random.Uint32())
		}
		admin.PutDocument("default", harness.Document{Path: fmt.Sprintf("log%d.md", i), Content: log.String()})
	}
	in.Restart(harness.Env{"GOMEMLIMIT": "80MiB"})

	search := func(agent string) *harness.Response {
		return admin.Post("/v1/agents/"+agent+"/memory/search", harness.Object{"query": "zebras"})
	}
	assert.Equal(t, "the refusal", search("default").Want(http.StatusServiceUnavailable).Problem().Code, "memory_limit")
	assert.Contains(t, in.Logs(), "index_budget_mb=40")
	assert.Contains(t, search("small").OK().Body, "zebra.md")

	client := in.Client().As(admin.ReadKey().Secret).MCP(harness.Era2026)
	assert.Contains(t, client.Call("memory_search", harness.Object{"query": "zebras"}).Tool().Text(), "do not fit in the runtime's memory limit")
	assert.Equal(t, "whether reading a document fails", client.Call("memory_get", harness.Object{"path": "log0.md"}).Tool().IsError, false)
}
