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

	// What is shown of the removed lines, and again of the added ones. The bytes
	// are enough for a whole workflow, whose reviewer must see each change.
	maxShownLines = 2000
	maxShownBytes = 256 << 10

	// A longer stretch between the first change and the last is shown as replaced whole.
	maxComparedLines = 200_000
)

const cutNotice = "The difference is too long to show. It is cut here, and there are more changes than those above."

// A changedLine is a line of a unified diff, with the class that colours it.
type changedLine struct{ Class, Text string }

// cutLine ends a difference that is not whole.
var cutLine = changedLine{"gap", cutNotice}

// compare is the lines that differ, among their neighbours. It is empty if none
// do. Whatever the texts, its work is linear and its result is small.
func compare(before, after string) []changedLine {
	before, after = withLastLineEnd(before), withLastLineEnd(after)
	if before == after {
		return nil
	}
	diff := unifiedDiff{
		removed: allowance{"removed", "-", maxShownLines, maxShownBytes},
		added:   allowance{"added", "+", maxShownLines, maxShownBytes},
	}
	for _, hunk := range hunks(before, changes(before, after)) {
		if !diff.addHunk(before, after, hunk) {
			return append(diff.lines, cutLine)
		}
	}
	return diff.lines
}

func withLastLineEnd(s string) string {
	if s == "" || strings.HasSuffix(s, "\n") {
		return s
	}
	return s + "\n"
}

// changes gives the stretches of whole lines that differ, as byte offsets.
func changes(before, after string) []lcs.Diff {
	head, tail := commonEnds(before, after)
	before, after = before[head:len(before)-tail], after[head:len(after)-tail]
	if max(countLines(before), countLines(after)) > maxComparedLines {
		return []lcs.Diff{{Start: head, End: head + len(before), ReplStart: head, ReplEnd: head + len(after)}}
	}
	// The library compares runes, so each distinct line stands as one.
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
	oldLines, oldAt := encode(before)
	newLines, newAt := encode(after)
	found := lcs.DiffRunes(oldLines, newLines) // it gives up on the best answer after a hundred edits
	for i, c := range found {
		found[i] = lcs.Diff{Start: oldAt[c.Start], End: oldAt[c.End], ReplStart: newAt[c.ReplStart], ReplEnd: newAt[c.ReplEnd]}
	}
	return found
}

// commonEnds measures the whole lines that two texts begin with, and those that they end with.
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

// hunks groups the changes whose neighbouring lines touch.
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
	lines          []changedLine
	removed, added allowance
}

// An allowance is how much more may be shown of one side's changed lines.
type allowance struct {
	class, sign  string
	lines, bytes int
}

// addHunk reports whether there was room for all of the hunk.
func (d *unifiedDiff) addHunk(before, after string, hunk []lcs.Diff) (whole bool) {
	first, last := hunk[0], hunk[len(hunk)-1]
	lead, trail := len(lastLines(before[:first.Start], contextLines)), len(firstLines(before[last.End:], contextLines))
	d.lines = append(d.lines, changedLine{"gap", fmt.Sprintf("@@ -%s +%s @@",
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
		d.lines = append(d.lines, changedLine{"", " " + shortened(line, maxContextBytes)})
	}
}

func (d *unifiedDiff) addChanged(left *allowance, lines string) (whole bool) {
	for line := range strings.Lines(lines) {
		if left.lines == 0 || left.bytes < 0 {
			return false
		}
		d.lines = append(d.lines, changedLine{left.class, left.sign + shortened(line, left.bytes)})
		left.lines, left.bytes = left.lines-1, left.bytes-(len(line)-1)
	}
	return left.bytes >= 0
}

// shortened drops a line's end, and marks the place where it is cut.
func shortened(line string, limit int) string {
	if line = strings.TrimSuffix(line, "\n"); len(line) > limit {
		return text.Clip(line, limit) + "…"
	}
	return line
}

// lineRange writes s[from:to] as a hunk's header does: its first line, and how many it has.
func lineRange(s string, from, to int) string {
	skipped, count := countLines(s[:from]), countLines(s[from:to])
	return fmt.Sprintf("%d,%d", skipped+min(count, 1), count)
}

// The following are for text in which every line has its end.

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
