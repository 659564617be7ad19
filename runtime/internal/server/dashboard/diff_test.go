package dashboard

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func diffText(lines []diffLine) string {
	var all strings.Builder
	for _, line := range lines {
		all.WriteString(line.Text + "\n")
	}
	return all.String()
}

func numberedLines(format string, count int) string {
	var all strings.Builder
	for i := range count {
		fmt.Fprintf(&all, format+"\n", i+1)
	}
	return all.String()
}

func TestADiffShowsChangedLinesAmongTheirNeighbours(t *testing.T) {
	assert.Equal(t, "the same lines", len(diffTexts("a\nb", "a\nb\n")), 0)
	assert.DeepEqual(t, "a new text", diffTexts("", "a"), []diffLine{{"gap", "@@ -0,0 +1,1 @@"}, {"added", "+a"}})
	before := numberedLines("line %d", 150_000)
	after := strings.NewReplacer("line 2\n", "two\n", "line 149999\n", "").Replace(before)
	assert.Equal(t, "two changes far apart", diffText(diffTexts(before, after)),
		"@@ -1,5 +1,5 @@\n line 1\n-line 2\n+two\n line 3\n line 4\n line 5\n"+
			"@@ -149996,5 +149996,4 @@\n line 149996\n line 149997\n line 149998\n-line 149999\n line 150000\n")
}

func TestApplyingADiffGivesTheOtherText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	choices := []string{"", "a", "ba", "ab", "é", "c", "d"}
	for range 2000 {
		var before, after []string
		for range random.IntN(1 + random.IntN(600)) {
			line := choices[random.IntN(len(choices))] + "\n"
			roll := random.IntN(12)
			if roll != 0 {
				before = append(before, line)
			}
			if roll != 1 {
				after = append(after, line)
			}
		}
		var applied []string
		read := 0
		for _, line := range diffTexts(strings.Join(before, ""), strings.Join(after, "")) {
			switch line.Class {
			case "gap":
				var start, count int
				assert.Must(fmt.Sscanf(line.Text, "@@ -%d,%d", &start, &count))
				start -= min(count, 1)
				applied, read = append(applied, before[read:start]...), start
				continue
			case "", "removed":
				assert.Equal(t, "an old line", line.Text[1:]+"\n", before[read])
				read++
			}
			if line.Class != "removed" {
				applied = append(applied, line.Text[1:]+"\n")
			}
		}
		if applied = append(applied, before[read:]...); !slices.Equal(applied, after) {
			t.Fatalf("%q to %q gave %q", before, after, applied)
		}
	}
}

func TestALargeDiffIsCutAndSaysSo(t *testing.T) {
	for name, texts := range map[string][2]string{
		"blank lines":     {"old\n", "new\n" + strings.Repeat("\n", 11<<20)},
		"other lines":     {numberedLines("old line, number %d", maxComparedLines), numberedLines("new line, number %d", maxComparedLines)},
		"more lines":      {numberedLines("old%d", 400_000), numberedLines("new%d", 400_000)},
		"one line":        {"old" + strings.Repeat("語", 1<<20), "new" + strings.Repeat("語", 1<<20)},
		"long neighbours": {strings.Repeat("x", 4<<20) + "\nold", strings.Repeat("x", 4<<20) + "\n" + strings.Repeat("new\n", 5000)},
	} {
		var lines []diffLine
		assert.AllocatesUnder(t, name, 80, func() { lines = diffTexts(texts[0], texts[1]) })
		shown := diffText(lines)
		if len(lines) > 2*maxShownLines+10 || len(shown) > 3*maxShownBytes {
			t.Errorf("%s: %d lines and %d bytes are shown", name, len(lines), len(shown))
		}
		assert.Contains(t, shown, "\n-old", "\n+new", truncatedNotice)
	}
}

func TestDeepJSONIsNotIndented(t *testing.T) {
	assert.Equal(t, "ordinary", indentJSON(jsontext.Value(`{"a":[1]}`)), "{\n  \"a\": [\n    1\n  ]\n}")
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	assert.Equal(t, "the length of a deep value", len(indentJSON(jsontext.Value(deep))), len(deep))
}
