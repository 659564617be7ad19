package dashboard

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const (
	contextLines    = 3
	maxContextBytes = 300 // of one unchanged line

	// These limits apply separately to the removed and the added lines. maxShownBytes fits a whole
	// workflow, because its reviewer must see every change.
	maxShownLines = 2000
	maxShownBytes = 256 << 10

	// If the changes span more than maxComparedLines, the whole span is shown as replaced, without comparing it.
	maxComparedLines = 200_000
)

const truncatedNotice = "The difference is too long to show. It is cut here, and there are more changes than those above."

// A diffLine is a line of a unified diff, with its CSS class.
type diffLine struct{ Class, Text string }

// truncatedLine is the last line of a diff that was too long to show.
var truncatedLine = diffLine{"gap", truncatedNotice}

// diffTexts returns a unified diff of two texts, or nil if their lines are equal. For any input it
// takes linear time, and the size of its result is bounded.
func diffTexts(before, after string) []diffLine {
	before, after = withFinalNewline(before), withFinalNewline(after)
	if before == after {
		return nil
	}
	diff := unifiedDiff{
		removed: diffBudget{"removed", "-", maxShownLines, maxShownBytes},
		added:   diffBudget{"added", "+", maxShownLines, maxShownBytes},
	}
	for _, hunk := range hunks(before, changedRanges(before, after)) {
		if !diff.addHunk(before, after, hunk) {
			return append(diff.lines, truncatedLine)
		}
	}
	return diff.lines
}

func withFinalNewline(s string) string {
	if s == "" || strings.HasSuffix(s, "\n") {
		return s
	}
	return s + "\n"
}

// changedRanges returns the runs of whole lines that differ, as byte offsets.
func changedRanges(before, after string) []lcs.Diff {
	head, tail := commonEnds(before, after)
	before, after = before[head:len(before)-tail], after[head:len(after)-tail]
	if max(countLines(before), countLines(after)) > maxComparedLines {
		return []lcs.Diff{{Start: head, End: head + len(before), ReplStart: head, ReplEnd: head + len(after)}}
	}
	// The lcs package compares runes, so map each distinct line to a rune.
	ids := map[string]rune{}
	encode := func(s string) (lines []rune, offsets []int) {
		offsets = []int{head}
		for line := range strings.Lines(s) {
			if ids[line] == 0 {
				ids[line] = rune(len(ids) + 1)
			}
			lines, offsets = append(lines, ids[line]), append(offsets, offsets[len(lines)]+len(line))
		}
		return lines, offsets
	}
	oldLines, oldPos := encode(before)
	newLines, newPos := encode(after)
	diffs := lcs.DiffRunes(oldLines, newLines) // after 100 edits it settles for a diff that may not be minimal
	for i, c := range diffs {
		diffs[i] = lcs.Diff{Start: oldPos[c.Start], End: oldPos[c.End], ReplStart: newPos[c.ReplStart], ReplEnd: newPos[c.ReplEnd]}
	}
	return diffs
}

// commonEnds returns the lengths, in bytes, of the whole lines that a and b share at each end.
func commonEnds(a, b string) (head, tail int) {
	for line := range strings.Lines(a) {
		if !strings.HasPrefix(b[head:], line) {
			break
		}
		head += len(line)
	}
	for a, b = a[head:], b[head:]; a != "" && b != ""; {
		line := lastLines(a, 1)
		if line != lastLines(b, 1) {
			break
		}
		a, b, tail = a[:len(a)-len(line)], b[:len(b)-len(line)], tail+len(line)
	}
	return head, tail
}

// hunks groups changes that are close enough for their context lines to touch or overlap.
func hunks(before string, changes []lcs.Diff) (groups [][]lcs.Diff) {
	first := 0
	for i, c := range changes {
		if i+1 == len(changes) || countLines(before[c.End:changes[i+1].Start]) > 2*contextLines {
			groups, first = append(groups, changes[first:i+1]), i+1
		}
	}
	return groups
}

type unifiedDiff struct {
	lines          []diffLine
	removed, added diffBudget
}

// A diffBudget is how many more removed or added lines and bytes may be shown.
type diffBudget struct {
	class, sign  string
	lines, bytes int
}

// addHunk appends a hunk, and reports whether all of it fit the budgets.
func (d *unifiedDiff) addHunk(before, after string, hunk []lcs.Diff) (complete bool) {
	first, last := hunk[0], hunk[len(hunk)-1]
	lead, trail := len(lastLines(before[:first.Start], contextLines)), len(firstLines(before[last.End:], contextLines))
	d.lines = append(d.lines, diffLine{"gap", fmt.Sprintf("@@ -%s +%s @@",
		lineRange(before, first.Start-lead, last.End+trail), lineRange(after, first.ReplStart-lead, last.ReplEnd+trail))})
	shown := first.Start - lead
	for _, c := range hunk {
		d.addContext(before[shown:c.Start])
		allRemoved := d.addChanged(&d.removed, before[c.Start:c.End])
		if allAdded := d.addChanged(&d.added, after[c.ReplStart:c.ReplEnd]); !allRemoved || !allAdded {
			return false
		}
		shown = c.End
	}
	d.addContext(before[shown : shown+trail])
	return true
}

func (d *unifiedDiff) addContext(lines string) {
	for line := range strings.Lines(lines) {
		d.lines = append(d.lines, diffLine{"", " " + truncateLine(line, maxContextBytes)})
	}
}

func (d *unifiedDiff) addChanged(budget *diffBudget, lines string) (complete bool) {
	for line := range strings.Lines(lines) {
		if budget.lines == 0 || budget.bytes < 0 {
			return false
		}
		d.lines = append(d.lines, diffLine{budget.class, budget.sign + truncateLine(line, budget.bytes)})
		budget.lines, budget.bytes = budget.lines-1, budget.bytes-(len(line)-1)
	}
	return budget.bytes >= 0
}

// truncateLine removes the newline, and cuts a line longer than limit with an ellipsis.
func truncateLine(line string, limit int) string {
	if line = strings.TrimSuffix(line, "\n"); len(line) > limit {
		return text.Truncate(line, limit) + "…"
	}
	return line
}

// lineRange formats s[from:to] for a hunk header, as "first line,number of lines".
func lineRange(s string, from, to int) string {
	skipped, count := countLines(s[:from]), countLines(s[from:to])
	return fmt.Sprintf("%d,%d", skipped+min(count, 1), count)
}

// The helpers below need text in which every line ends with a newline.

func countLines(s string) int { return strings.Count(s, "\n") }

func firstLines(s string, count int) string {
	end := 0
	for range count {
		end += strings.IndexByte(s[end:], '\n') + 1
	}
	return s[:end]
}

func lastLines(s string, count int) string {
	start := len(s)
	for ; count > 0 && start > 0; count-- {
		start = strings.LastIndexByte(s[:start-1], '\n') + 1
	}
	return s[start:]
}
