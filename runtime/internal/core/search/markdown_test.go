package search_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dewee-mcp/dewee/runtime/internal/core/search"
)

func TestPassagesFollowHeadings(t *testing.T) {
	for name, test := range map[string]struct{ source, lines string }{
		"empty":              {" \n\n", ""},
		"plain text":         {"\n\none\n\ntwo\n", "3-5"},
		"headings":           {"intro\n\n# A\na\n\n## B\nb\n", "1-1 3-4 6-7"},
		"title above title":  {"# A\n\n## B\nb\n## C\n## D\nd", "1-4 5-5 6-7"},
		"setext":             {"A\n===\na\n\nB\n---\nb\n", "1-3 5-7"},
		"fence":              {"# A\n```sh\n# no\n```\n~~~\n# no\n~~~\n# B\nb", "1-7 8-9"},
		"fence in a list":    {"# A\n- ```\n  # no\n  ```\n# B\nb", "1-4 5-6"},
		"indented code":      {"# A\n\n    # no\n#tag\n", "1-4"},
		"comment":            {"# A\n<!--\n# no\n-->\n", "1-4"},
		"rule":               {"a\n\n---\n\n- b\n---\nc", "1-7"},
		"front matter":       {"---\n# no\ntitle: x\n---\n# A\na\n", "1-4 5-6"},
		"rule on first line": {"---\n\n# A\na\n\n---\n", "1-1 3-6"},
		"long section":       {"# A\n" + strings.Repeat(strings.Repeat("word ", 100)+"\n\n", 6), "1-6 8-12"},
		"long line":          {"# A\n" + strings.Repeat("語", 1500) + "\n# B", "1-2 2-2 2-2 3-3"},
	} {
		var lines []string
		for _, p := range search.Markdown("a.md", test.source) {
			lines = append(lines, fmt.Sprintf("%d-%d", p.Span.StartLine, p.Span.EndLine))
		}
		if got := strings.Join(lines, " "); got != test.lines {
			t.Errorf("%s: passages at %q, want %q", name, got, test.lines)
		}
	}
}

func TestOnlyHeadingsAboveAPassageCount(t *testing.T) {
	ix := indexOf(map[string]string{"a.md": "# Cats\nx\n## Food\nfish\n# Dogs\nx\n## Toys\nball"})
	var lines []int32
	for _, hit := range find("cats", ix) {
		lines = append(lines, hit.Span.StartLine)
	}
	if !slices.Equal(lines, []int32{1, 3}) {
		t.Errorf("found passages at lines %v, want 1 and 3", lines)
	}
}

func TestEndlessHeadingsAreMerged(t *testing.T) {
	if got := len(search.Markdown("a.md", strings.Repeat("# a\n", 10_000))); got > 1000 {
		t.Errorf("%d passages", got)
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("---\na: b\n---\n# A\n\ttext\n\nB\n=\n- ```\n  # c\n")
	f.Add("# maxBodyBytes đường\n" + strings.Repeat("日本語 ", 400))
	f.Add(strings.Repeat("- ", 40) + "x\n#\n #\t y #\n")
	f.Fuzz(func(t *testing.T, source string) {
		if !utf8.ValidString(source) {
			return
		}
		passages := search.Markdown("a.md", source)
		var end int32
		for _, p := range passages {
			span := p.Span
			text := source[span.Start:span.End]
			if lost := strings.TrimSpace(source[end:span.Start]); lost != "" {
				t.Fatalf("%q is in no passage", lost)
			}
			if text == "" || len(text) > search.MaxPassageBytes || !utf8.ValidString(text) {
				t.Fatalf("bad passage %q", text)
			}
			if int(span.StartLine) != 1+strings.Count(source[:span.Start], "\n") || int(span.EndLine-span.StartLine) != strings.Count(text, "\n") {
				t.Fatalf("wrong lines %+v", span)
			}
			end = span.End
		}
		if lost := strings.TrimSpace(source[end:]); lost != "" {
			t.Fatalf("%q is in no passage", lost)
		}
		var ix search.Index
		ix.Put("a.md", passages...)
		for _, hit := range find(source, &ix) {
			if !(hit.Score > 0 && hit.Score <= 1) {
				t.Fatalf("score %v", hit.Score)
			}
		}
	})
}
