package bench

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	// scaleRatio is the size of the large input divided by that of the small one.
	scaleRatio = 100
	// flatGrowth is how many times slower fixed-size work may get on the large input, with its
	// deeper indexes and colder caches.
	flatGrowth   = 3
	scaleRepeats = 9
)

// A reading is one figure of an instance.
type reading struct {
	what, via string
	value     float64
	// proportional is set if the job itself grows with the input.
	proportional bool
}

// scaleScenario takes the same readings on a small input and on a large one.
func scaleScenario(tb testing.TB, results targets) {
	small, large := sizeAt(*factor/scaleRatio), sizeAt(*factor)
	smallSites, largeSites := readSites(tb, small), readSites(tb, large)
	for i, site := range largeSites {
		title := fmt.Sprintf("%s. Small: %v. Large: %v", site.name, small, large)
		table := newTable(title, "Measure", "Through", "Small", "Large", "Growth", "The job's growth")
		var worst [2]reading // of fixed jobs, and of proportional ones
		for j, r := range site.readings {
			before := smallSites[i].readings[j].value
			kind, job, growth := 0, 1, r.value/before
			if r.proportional {
				kind, job = 1, scaleRatio
			}
			table.row("%s\t%s\t%.1f\t%.1f\t%.1f×\t%d×", r.what, r.via, before, r.value, growth, job)
			if growth > worst[kind].value {
				worst[kind] = reading{what: r.what, via: r.via, value: growth}
			}
		}
		table.print()
		for kind, limit := range []float64{flatGrowth, scaleRatio} {
			results.atMost(fmt.Sprintf("Steepest growth of a %s job: %s, %s", []string{"fixed", "proportional"}[kind], worst[kind].what, worst[kind].via),
				site.name, worst[kind].value, limit, "%.1f×")
		}
		results.atMost("A search after one write, over the first search", site.name, site.afterWrite/site.firstSearch, 0.01, "%.4f×")
		results.atMost("Another tenant's slowest search during that first one", site.name, site.slowestNeighbour, 250, "%.0f ms")
	}
}

func readSites(tb testing.TB, n size) []*site {
	tb.Helper()
	sites := fillSites(tb, n)
	for _, s := range sites {
		s.record("Start with this data, ms", "", false, milliseconds(s.Start))
		s.readColdStart(tb)
		s.readSearchAfterWrite()
		for _, f := range s.features(tb) {
			s.record(f.what+", ms", f.via, f.proportional, repeated(func() {
				if answer := f.use(); !strings.Contains(answer, f.want) {
					tb.Fatalf("%s through %s lacks %q: %.500s", f.what, f.via, f.want, answer)
				}
			}))
		}
		s.record("The runtime's memory, MB", "", true, residentMB(tb, s.Runtimes[0].PID()))
		s.readBackup(tb)
	}
	return sites
}

func (s *site) record(what, via string, proportional bool, value float64) {
	s.readings = append(s.readings, reading{what, via, value, proportional})
}

func milliseconds(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds() * 1e3
}

// repeated returns the median of several runs.
func repeated(work func()) float64 {
	times := make([]float64, scaleRepeats)
	for i := range times {
		times[i] = milliseconds(work)
	}
	return median(times)
}

// readColdStart times the large tenant's first search, which builds its index. Meanwhile it times
// searches by the other tenants, whose indexes are not built yet either.
func (s *site) readColdStart(tb testing.TB) {
	tb.Helper()
	request := s.Operator().Request(http.MethodPost, searchRoute, harness.Object{"query": s.corpus.question()})
	answered := make(chan error, 1)
	go func() {
		var err error
		s.firstSearch = milliseconds(func() { err = expect(request, `"path":"note-`) })
		answered <- err
	}()
	for i := 0; i == 0 || len(answered) == 0; i++ {
		neighbour := s.Operator().In(s.tenants[i%len(s.tenants)].Slug)
		took := milliseconds(func() { neighbour.Post(searchRoute, harness.Object{"query": "neighbour"}).OK().Shows("own.md") })
		s.slowestNeighbour = max(s.slowestNeighbour, took)
		time.Sleep(20 * time.Millisecond)
	}
	if err := <-answered; err != nil {
		tb.Fatal(err)
	}
	s.record("First search after the start, ms", "REST", true, s.firstSearch)
}

// expect sends a request and returns an error unless the response contains want. Unlike the
// harness's client, it may run in another goroutine, and waits up to ten minutes.
func expect(request *http.Request, want string) error {
	response, err := (&http.Client{Timeout: 10 * time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && !strings.Contains(string(body), want) {
		return fmt.Errorf("not the expected result: %.500s", body)
	}
	return err
}

func (s *site) readSearchAfterWrite() {
	times := make([]float64, scaleRepeats)
	for i := range times {
		word := fmt.Sprintf("fresh%d", i)
		s.Operator().PutDocument("default", harness.Document{Path: "written-" + word + ".md", Content: word})
		times[i] = milliseconds(func() { s.Operator().Post(searchRoute, harness.Object{"query": word}).OK().Shows("written-" + word) })
	}
	s.afterWrite = median(times)
	s.record("Search for a document just written, ms", "REST", false, s.afterWrite)
}

// readBackup stops the instance after a backup, and restores that into a new one on the same kind of database.
func (s *site) readBackup(tb testing.TB) {
	tb.Helper()
	archive := filepath.Join(tb.TempDir(), "dewee.age")
	run := func(in *harness.Instance, verb string) {
		command := in.CLI(verb, archive)
		command.Env["DEWEE_BACKUP_PASSPHRASE"] = "correct horse battery"
		client, peak := harness.NewProcess(tb, command, ""), 0.0
		s.record("A "+verb+", ms", "CLI", true, milliseconds(func() {
			for client.Launch(); client.Running(); time.Sleep(20 * time.Millisecond) {
				peak = max(peak, residentMB(tb, in.Runtimes[0].PID()))
			}
		}))
		if client.Wait() != 0 {
			tb.Fatal(client.Logs())
		}
		s.record("The runtime's memory during it, MB", "", false, peak)
	}
	s.Restart(nil) // drops the search indexes, whose memory would hide what the backup uses
	run(s.Instance, "backup")
	s.Stop()
	restored := harness.Start(tb, harness.Options{Postgres: s.DSN != "", Env: settings})
	run(restored, "restore")
	restored.Operator().Get(documentsRoute + "/" + notePath(len(s.corpus.documents)-1)).OK()
	restored.Stop()
}
