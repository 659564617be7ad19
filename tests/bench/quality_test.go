package bench

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

// qualityScenario measures search quality on a collection whose relevance judgments were made by people.
func qualityScenario(tb testing.TB, results targets) {
	var documents []harness.Document
	for _, document := range readCollection[struct{ ID, Text string }](tb, "*documents.jsonl") {
		documents = append(documents, harness.Document{Path: document.ID + ".md", Content: document.Text})
	}
	dewee := startDewee(tb, false, writeFolder(tb, documents), 1)
	mcp := dewee.instance.Client().As(dewee.keys[0].Secret).MCP(harness.Era(*era))

	questions := readCollection[struct {
		Text     string
		Relevant []string
	}](tb, "*queries.jsonl")
	var sum float64
	for _, question := range questions {
		var ranked []string
		for _, hit := range mcp.Call("memory_search", harness.Object{"query": question.Text, "maxResults": 50}).Hits() {
			if id := strings.TrimSuffix(hit.Path, ".md"); !slices.Contains(ranked, id) {
				ranked = append(ranked, id)
			}
		}
		sum += ndcgAt10(ranked, question.Relevant)
	}
	measure := fmt.Sprintf("nDCG@10, %d questions on %d documents", len(questions), len(documents))
	results.atLeast(measure, dewee.name, sum/float64(len(questions)), 0.39, "%.3f")
}

func readCollection[Line any](tb testing.TB, pattern string) (lines []Line) {
	tb.Helper()
	matches, _ := filepath.Glob(filepath.Join(*collection, pattern))
	if len(matches) != 1 {
		tb.Fatalf("-collection must be the absolute path of a folder with one %s file; %q has %d", pattern, *collection, len(matches))
	}
	file, err := os.Open(matches[0])
	if err != nil {
		tb.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var line Line
		if err := decoder.Decode(&line); err != nil {
			tb.Fatalf("%s, entry %d: %v", matches[0], len(lines)+1, err)
		}
		lines = append(lines, line)
	}
	return lines
}

// ndcgAt10 is the normalised discounted cumulative gain of the first ten, with binary relevance.
func ndcgAt10(ranked, relevant []string) float64 {
	var gain, ideal float64
	for rank := range 10 {
		worth := 1 / math.Log2(float64(rank+2))
		if rank < len(ranked) && slices.Contains(relevant, ranked[rank]) {
			gain += worth
		}
		if rank < len(relevant) {
			ideal += worth
		}
	}
	return gain / max(ideal, 1)
}

func TestNDCG(t *testing.T) {
	for _, test := range []struct {
		ranked, relevant string
		want             float64
	}{
		{"a b x", "b a", 1},
		{"x y a", "a", 0.5},
		{"a", "a b c", 0.4693},
		{"a b c d e f g h i j", "a b c d e f g h i j k l", 1},
		{"a b c d e f g h i j k", "k", 0},
		{"a", "", 0},
	} {
		if got := ndcgAt10(strings.Fields(test.ranked), strings.Fields(test.relevant)); !(math.Abs(got-test.want) < 1e-4) {
			t.Errorf("nDCG@10 of [%s] against [%s] = %.4f, want %.4f", test.ranked, test.relevant, got, test.want)
		}
	}
}
