package bench

import (
	"net/http/httptest"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const tracedUsers, pageSamples = 30, 7

// pagesScenario times the dashboard's pages over a million traces, for the owner,
// for a member who made a thirtieth of them, and for one who made none.
func pagesScenario(tb testing.TB, results targets) {
	folder, gets := notesToGet(tb)
	public := busy("memory_get", tracedUsers, gets)
	times := newTable("Pages with a million traces stored: median ms", "Stack", "Page", "Owner", "Busy member", "Idle member")
	for _, postgres := range []bool{true, false} {
		empty, full := startDewee(tb, postgres, folder, tracedUsers), startDewee(tb, postgres, folder, tracedUsers)
		empty.name += ", no traces"
		full.storeTraces(tb)
		in := full.instance
		in.CLI("members", "set-role", memberName(1), "member").MustRun(tb)
		readers := []harness.Visitor{in.Owner(), in.SignedIn(memberName(1), "member"), in.SignedIn("idle", "member")}
		readers[0].Page("/traces?period=month").OK().Shows("Calls 1,000,000")

		var slowest float64
		for _, page := range preparePages(tb, in, notePath(0)) {
			var medians []float64
			for _, reader := range readers {
				medians = append(medians, timePage(reader, page))
			}
			times.row("%s\t%.60s\t%.1f\t%.1f\t%.1f", full.name, page, medians[0], medians[1], medians[2])
			slowest = max(slowest, slices.Max(medians))
		}
		for _, page := range []string{"/audit", "/traces?status=error&user_id=" + memberName(7), "/servers/wiki/grants", "/servers/wiki/settings"} {
			took := timePage(readers[0], page)
			times.row("%s\t%s\t%.1f\t\t", full.name, page, took)
			slowest = max(slowest, took)
		}
		results.atMost("Slowest page, with a million traces", full.name, slowest, 100, "%.1f ms")

		got := compare(tb, public, empty, full)
		results.atLeast("memory_get's rate with them, over without", full.name, got[full].rate/got[empty].rate, 0.9, "%.2f×")
		empty.instance.Stop()
		full.verifyGuarantees(tb)
	}
	times.print()
}

// preparePages gives the dashboard data to show, and returns the pages that any member may open.
func preparePages(tb testing.TB, in *harness.Instance, document string) []string {
	examples, operator := filepath.Join(harness.Root(), "examples"), in.Operator()
	in.CLI("skills", "upload", filepath.Join(examples, "skills")).MustRun(tb)
	operator.Post("/v1/workflows", harness.Object{"slug": "empty", "definition": `{"name": "Empty",
		"nodes": [{"id": "start", "type": "start"}, {"id": "end", "type": "end"}], "edges": [{"from": "start", "to": "end"}]}`}).OK()
	unasked := httptest.NewServer(nil)
	tb.Cleanup(unasked.Close)
	operator.Post(harness.ServersPath, harness.Object{"name": "wiki", "url": unasked.URL}).OK()
	return []string{
		"/", "/keys", "/members", "/traces", "/traces?period=hour", "/traces?period=month", "/traces?status=error", "/traces?status=cancelled",
		"/traces?status=completed&channel=workflow", "/traces?status=error&channel=api", "/traces?channel=mcp_public",
		"/memory", "/memory?q=note", "/memory/document?path=" + document, "/skills", "/skills/incident-review",
		"/workflows", "/workflows/empty", "/servers", "/servers/wiki", "/providers", "/agents", "/agents/default",
	}
}

func timePage(reader harness.Visitor, page string) float64 {
	var samples []float64
	for range pageSamples {
		began := time.Now()
		reader.Page(page).OK()
		samples = append(samples, time.Since(began).Seconds()*1e3)
	}
	return median(samples)
}

// storeTraces gives the instance a million traces of the last 26 days.
func (s *stack) storeTraces(tb testing.TB) {
	s.instance.Stop()
	if err := (history{traces: 1_000_000, hours: 625, members: tracedUsers}).storeIn(s.instance); err != nil {
		tb.Fatal(err)
	}
	s.calls = s.countCompletedCalls(tb)
	s.instance.Restart(harness.Env{"GOCLAW_TRACE_RETENTION_DAYS": "30"})
	s.serverPID, s.proxyPID = s.instance.Runtimes[0].PID(), s.instance.Runtimes[0].Children()[0]
}
