package bench

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/tests/harness"
)

var (
	chosen     = flag.String("scenarios", "get,search,skills,validate,start,external,oauth,turns,pages", "the scenarios to run, comma-separated")
	rounds     = flag.Int("rounds", 3, "how many turns each stack gets at each workload")
	duration   = flag.Duration("duration", 2*time.Second, "the length of one turn")
	documents  = flag.Int("documents", 30_000, "how many documents to search")
	factor     = flag.Float64("factor", 10, "how many times the usual size the large input of the scale scenario is")
	collection = flag.String("collection", "", "a folder with a judged collection, for the quality scenario, which it adds")
	era        = flag.String("era", string(harness.Era2026), "the protocol version of every request")
	seed       = flag.Uint64("seed", 1, "the seed of the generated documents and questions")
	settings   = harness.Env{}
)

func init() {
	flag.Func("env", "a NAME=VALUE setting for Dewee, to try a change from the defaults; may be repeated", func(setting string) error {
		name, value, ok := strings.Cut(setting, "=")
		if !ok {
			return errors.New("want NAME=VALUE")
		}
		settings[name] = value
		return nil
	})
}

// scenarios lists the scenarios by name. Each starts and stops its own stacks, and records its
// results against its targets.
var scenarios = map[string]func(testing.TB, targets){
	"get":       getScenario,
	"pgbouncer": pgbouncerScenario,
	"search":    searchScenario,
	"skills":    skillsScenario,
	"validate":  validateScenario,
	"start":     startScenario,
	"scale":     scaleScenario,
	"quality":   qualityScenario,
	"external":  externalScenario,
	"oauth":     oauthScenario,
	"turns":     turnsScenario,
	"pages":     pagesScenario,
}

// BenchmarkSideBySide does its own timing, so run it with -benchtime=1x.
func BenchmarkSideBySide(b *testing.B) {
	names := strings.Split(*chosen, ",")
	if *collection != "" && !strings.Contains(*chosen, "quality") {
		names = append(names, "quality")
	}
	for _, name := range names {
		if scenarios[name] == nil {
			b.Fatalf("there is no scenario %q", name)
		}
	}
	fmt.Printf("%d cores, %s, MCP %s, medians of %d rounds of %v\n", runtime.NumCPU(), runtime.Version(), *era, *rounds, *duration)
	if len(settings) > 0 {
		fmt.Println("Changed settings:", settings)
	}
	results := newTargets()
	for _, name := range names {
		b.Run(name, func(b *testing.B) {
			scenarios[name](b, results)
			b.ReportMetric(0, "ns/op") // zero hides the metric
		})
	}
	if len(results.rows) > len(newTargets().rows) {
		results.print()
	}
}
