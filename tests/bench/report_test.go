package bench

import (
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
)

// table prints as aligned Markdown, to be read in a terminal or pasted into the docs.
type table struct {
	title string
	rows  []string
}

func newTable(title string, headings ...string) *table {
	return &table{title: title, rows: []string{strings.Join(headings, "\t"), strings.Repeat("---\t", len(headings)-1) + "---"}}
}

// row adds a row. Tabs in format separate its cells.
func (t *table) row(format string, values ...any) {
	t.rows = append(t.rows, fmt.Sprintf(format, values...))
}

func (t *table) print() {
	fmt.Printf("\n%s\n\n", t.title)
	aligned := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0)
	for _, row := range t.rows {
		fmt.Fprintf(aligned, "| %s\t|\n", strings.ReplaceAll(row, "\t", "\t| "))
	}
	aligned.Flush()
	fmt.Println()
}

// targets is a table of figures and the targets that they should reach. A miss is reported but does
// not fail the benchmark, since it depends on the machine as much as on the code.
type targets struct{ *table }

func newTargets() targets {
	return targets{newTable("Targets", "Measure", "Stack", "Result", "Target", "Verdict")}
}

func (t targets) atLeast(measure, stack string, result, target float64, format string) {
	t.add(measure, stack, fmt.Sprintf(format, result), "≥ "+fmt.Sprintf(format, target), result >= target)
}

func (t targets) atMost(measure, stack string, result, target float64, format string) {
	t.add(measure, stack, fmt.Sprintf(format, result), "≤ "+fmt.Sprintf(format, target), result <= target)
}

func (t targets) add(measure, stack, result, target string, met bool) {
	verdict := "missed"
	if met {
		verdict = "met"
	}
	t.row("%s\t%s\t%s\t%s\t%s", measure, stack, result, target, verdict)
}
