package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// print writes a result: the value under --json, or else the text for people.
func (in *invocation) print(value any, forPeople string) error {
	if !in.json {
		_, err := io.WriteString(in.Stdout, harmless(forPeople, "\n\t"))
		return err
	}
	encoded, err := json.Marshal(value, jsontext.WithIndent("  "), json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	if err == nil {
		_, err = in.Stdout.Write(append(encoded, '\n'))
	}
	return err
}

// say writes one line to standard error.
func (in *invocation) say(format string, args ...any) {
	fmt.Fprintln(in.Stderr, harmless(fmt.Sprintf(format, args...), ""))
}

// failed reports the failure of a server or a model, which keeps its lines since it may end in a process's output.
func (in *invocation) failed(cause string) error {
	for line := range strings.SplitSeq("dewee: "+cause, "\n") {
		in.say("%s", line)
	}
	return errReported
}

// harmless spells out the characters that could command a terminal or reorder
// its text, other than those to keep.
func harmless(text, keep string) string {
	var safe strings.Builder
	for _, r := range text {
		if (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) && !strings.ContainsRune(keep, r) {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// progress shows a bar at a terminal until done is called, and nothing elsewhere.
func (in *invocation) progress(label string, total int) (step, done func()) {
	if !isTerminal(in.Stderr) || total < 200 {
		return func() {}, func() {}
	}
	bar := progressbar.NewOptions(total, progressbar.OptionSetWriter(in.Stderr), progressbar.OptionSetDescription(label),
		progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	return func() { _ = bar.Add(1) }, func() { _ = bar.Finish() }
}

// A field is a labelled value: one line of a record, or one cell of a table.
type field struct{ label, value string }

// table gives each row a line, under the labels of its fields.
func table[Row any](rows []Row, fields func(Row) []field) string {
	var lines [][]string
	for i, row := range rows {
		var labels, values []string
		for _, f := range fields(row) {
			labels, values = append(labels, strings.ToUpper(f.label)), append(values, cmp.Or(f.value, "-"))
		}
		if i == 0 {
			lines = append(lines, labels)
		}
		lines = append(lines, values)
	}
	return aligned(lines)
}

// record gives each field that has a value a line.
func record(fields ...field) string {
	var lines [][]string
	for _, f := range fields {
		if f.value != "" {
			lines = append(lines, []string{f.label + ":", f.value})
		}
	}
	return aligned(lines)
}

func aligned(lines [][]string) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range lines {
		for i, cell := range cells {
			cells[i] = harmless(cell, "")
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	return text.String()
}

func moment(t db.Time) string {
	if t == 0 {
		return ""
	}
	return t.Std().Local().Format(time.DateTime)
}

func onOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
