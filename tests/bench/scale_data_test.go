package bench

import (
	"errors"
	"fmt"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// size is how much an instance holds. All but the tenants are in one workspace, which is the hardest case.
type size struct{ documents, skills, workflows, tenants, keys, traces int }

// sizeAt returns the usual size multiplied by factor. A factor of 10 reaches the limit of 500 workflows in a workspace.
func sizeAt(factor float64) size {
	times := func(usual float64) int { return max(int(usual*factor), 1) }
	return size{times(30_000), times(1000), times(50), times(100), times(1000), times(1_000_000)}
}

func (n size) String() string {
	return fmt.Sprintf("%d documents, %d skills, %d workflows, %d tenants, %d keys, %d traces", n.documents, n.skills, n.workflows, n.tenants, n.keys, n.traces)
}

// A site is a filled instance, and what has been measured on it.
type site struct {
	*harness.Instance

	name    string
	corpus  *corpus
	tenants []harness.Tenant

	readings                                  []reading
	firstSearch, slowestNeighbour, afterWrite float64 // milliseconds
}

// fillSites returns a stopped instance on each database.
func fillSites(tb testing.TB, n size) (sites []*site) {
	tb.Helper()
	corpus := newCorpus(n.documents)
	notes, skills := writeFolder(tb, corpus.documents), writeSkills(tb, corpus.documents[:n.skills])
	syscall.Sync() // flush these files now, or writing them out would slow the first instance
	env := harness.RaisedLimits().With(harness.Env{"GOCLAW_MCP_WORKSPACE_ENABLED": "1", "GOCLAW_MCP_WORKSPACE_REQUESTS_PER_MINUTE": "100000"})
	env = env.With(allowLoopback).With(harness.StartSearXNG(tb).Env)
	model := modeltest.Start(tb, func(modeltest.Request) modeltest.Reply { return modeltest.Say("An answer.") })
	server := serveManyTools(tb)
	for _, postgres := range []bool{true, false} {
		s := &site{Instance: harness.Start(tb, harness.Options{Postgres: postgres, Env: env.With(settings)}), name: deweeName(postgres), corpus: corpus}
		s.fill(tb, n, notes, skills)
		useModel(s.Operator(), model)
		connect(tb, s.Operator(), harness.Object{"name": "wiki", "url": server})
		s.Stop()
		sites = append(sites, s)
	}

	var loaders sync.WaitGroup
	failures, start := make([]error, len(sites)), time.Now()
	for i, s := range sites {
		loaders.Go(func() { failures[i] = history{traces: n.traces, hours: 125, members: 100}.storeIn(s.Instance) })
	}
	loaders.Wait()
	if err := errors.Join(failures...); err != nil {
		tb.Fatal(err)
	}
	fmt.Printf("Generated %d traces in each database in %.0f s.\n", n.traces, time.Since(start).Seconds())
	return sites
}

func (s *site) fill(tb testing.TB, n size, notes, skills string) {
	tb.Helper()
	operator := s.Operator()
	sync := func() { s.CLI("memory", "sync", notes).MustRun(tb) }
	s.record("First sync, ms", "CLI", true, milliseconds(sync))
	s.record("A page of documents right after it, ms", "REST", false, repeated(func() { operator.Get(documentsRoute).OK() }))
	s.record("A sync with no change, ms", "CLI", true, milliseconds(sync))
	s.record("Upload the skills, ms", "CLI", true, milliseconds(func() { s.CLI("skills", "upload", skills).MustRun(tb) }))

	each := func(what string, count int, create func(i int)) {
		s.record(what+", ms", "REST", true, milliseconds(func() {
			for i := range count {
				create(i)
			}
		}))
	}
	each("Make the tenants", n.tenants, func(i int) {
		s.tenants = append(s.tenants, operator.CreateTenant("tenant-"+strconv.Itoa(i)))
		operator.In(s.tenants[i].Slug).PutDocument("default", harness.Document{Path: "own.md", Content: "A neighbour's note."})
	})
	each("Make the keys", n.keys, func(i int) { operator.CreateKey(memberName(i/10), "mcp.tools.read") })
	each("Make the workflows", n.workflows, func(i int) {
		const definition = "nodes: [{id: start, type: start}, {id: end, type: end, output: Hello}]\nedges: [{from: start, to: end}]"
		operator.Post("/v1/workflows", harness.Object{"slug": "flow-" + strconv.Itoa(i), "definition": definition}).OK()
	})
	operator.Post("/v1/workflows/flow-0/publish", harness.Object{"version": 1}).OK()
}
