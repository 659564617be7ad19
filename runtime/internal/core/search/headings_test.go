package search

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestPruningDoesNotChangeWhatIsParsed(t *testing.T) {
	prefixes := []string{"", "", "", "", "  ", "    ", "\t", "- ", "1. ", "* - ", "  - ", "> "}
	lines := []string{"", "", "a", "b c ", "# h", "## h #", "#", "===", "---", "-", "***", "```", "~~~", "<!--", "-->", "<div>", "<pre>", "</pre>", "<pre></pre>", "[a]: b", "|a|"}
	describe := func(block ast.Node) string {
		if h, ok := block.(*ast.Heading); ok && h.Lines().Len() > 0 {
			return fmt.Sprintln(h.Level, h.Lines().At(0).Start, h.Lines().At(h.Lines().Len()-1).Stop)
		}
		return fmt.Sprintln(block.Kind(), block.Pos())
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var source, got, want strings.Builder
		for range random.IntN(40) {
			source.WriteString(prefixes[random.IntN(len(prefixes))] + lines[random.IntN(len(lines))] + "\n")
		}
		eachBlock(source.String(), func(block ast.Node) { got.WriteString(describe(block)) })
		for block := blockParser.Parse(text.NewReader([]byte(source.String()))).FirstChild(); block != nil; block = block.NextSibling() {
			want.WriteString(describe(block))
		}
		if got.String() != want.String() {
			t.Fatalf("%q has the blocks\n%s\nwant\n%s", &source, &got, &want)
		}
	}
}

func TestParsingHoldsLittleMoreThanTheText(t *testing.T) {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const size = 512 << 10
	for _, c := range []struct{ first, repeated string }{
		{"", "- a\n"}, {"", "- - - - - - - - - a\n"}, {"", "a\n"}, {"", "a\n\n"}, {"", "#\n"}, {"", "***\n"}, {"", "a\n=\n"}, {"- a\n", "\n  a\n"},
		{"```\n", "\n"}, {"    a\n", "\n"}, {"<!--\n", "\n"}, {"", ">"}, {"", "- "}, {"", "["}, {"", "*a"}, {"", "[a]: b\n"}, {"", "|-|\n"},
	} {
		source := c.first + strings.Repeat(c.repeated, size/len(c.repeated)) + "\n```\n-->\n"
		before, held := live(), 0
		eachBlock(source, func(block ast.Node) {
			if block.Parent() != nil { // only blocks visited after the parse still have a parent
				held = max(held, live()-before)
				runtime.KeepAlive(block)
			}
		})
		if held > 3*size {
			t.Errorf("%q: %d bytes are held", c, held)
		}
	}
}

func TestTitlesAndNamesAreNotRepeatedWithoutBound(t *testing.T) {
	var above strings.Builder
	for level := range 5 {
		above.WriteString(strings.Repeat("#", level+1) + " " + strings.Repeat("語", 70) + "\n")
	}
	section := "###### " + strings.Repeat("語", 19) + "\n"
	for _, sections := range []int{50, 5000, 64_000} {
		source := above.String() + strings.Repeat(section, sections)
		indexed := 0
		for _, passage := range Markdown(strings.Repeat("語", 330)+".md", source) {
			for _, field := range passage.Fields {
				indexed += len(field.Text)
			}
		}
		if indexed > min(16<<10+6*len(source), 14<<20) {
			t.Errorf("%d bytes are indexed for a document of %d", indexed, len(source))
		}
	}
}

func TestAManualWithShortSectionsKeepsThemAll(t *testing.T) {
	var manual strings.Builder
	manual.WriteString("# The reference manual of the billing service\n\nAbout it.\n\n## Settings that an operator may change\n\nAll of them.\n\n")
	const settings = 5000
	for i := range settings {
		fmt.Fprintf(&manual, "### BILLING_SETTING_%d\n\nHow long to wait, in seconds. The default is ten.\n\n", i)
	}
	assert.Equal(t, "passages", len(Markdown("services/billing/docs/reference/operating/settings.md", manual.String())), 2+settings)
}
