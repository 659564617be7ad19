package costs

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const documentBytes = 4<<20 - 2000

func TestTheFirstSearchOfALargeDocumentIsCheap(t *testing.T) {
	var titles strings.Builder
	for level := range 5 {
		titles.WriteString(strings.Repeat("#", level+1) + " ")
		for i := range 66 {
			titles.WriteRune('一' + rune(100*level+i))
		}
		titles.WriteString("\n")
	}
	for name, content := range map[string]string{
		"list items":        fill("- a\n", documentBytes),
		"nested bullets":    fill("- - - - - - - - a\n", documentBytes),
		"long CJK headings": titles.String() + fill("###### 日本語の見出しはとても長くなることがある\n", documentBytes),
		"blank lines":       "```\n" + fill("\n", documentBytes),
		"one line":          fill("> - [*`<a ", documentBytes),
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t)
			in.Operator().PutDocument("default", harness.Document{Path: "large.md", Content: content + "\nzeppelin\n"})
			in.WantCheap(t, func() {
				assert.Contains(t, in.Operator().Post("/v1/agents/default/memory/search", object{"query": "zeppelin"}).OK().Body, "large.md")
			})
		})
	}
}

func TestAConflictBetweenLargeTextsIsCheap(t *testing.T) {
	numbered := func(format string) string {
		var lines strings.Builder
		for i := 0; lines.Len() < documentBytes; i++ {
			fmt.Fprintf(&lines, format, i)
		}
		return lines.String()
	}
	for name, c := range map[string]struct{ stored, typed string }{
		"blank lines":     {"stored\n", fill("\n", 11<<20)},
		"two short-lined": {fill("a\n", documentBytes), fill("b\n", documentBytes)},
		"two numbered":    {numbered("the stored line number %d\n"), numbered("another line, typed as %d\n")},
	} {
		t.Run(name, func(t *testing.T) {
			in := start(t)
			owner := in.Owner()
			for _, content := range []string{"first", c.stored} {
				in.Operator().PutDocument("default", harness.Document{Path: "large.md", Content: content})
			}
			var body bytes.Buffer
			form := multipart.NewWriter(&body)
			assert.NoError(t, form.WriteField("version", "1"))
			assert.NoError(t, form.WriteField("content", c.typed))
			assert.NoError(t, form.Close())
			in.WantCheap(t, func() {
				page := owner.With("Content-Type", form.FormDataContentType()).Post(owner.Base+"/memory/document?agent=default&scope=shared&path=large.md", body.String())
				t.Logf("the answer is %d, with %d KiB", page.Status, len(page.Body)>>10)
				// The page repeats what was typed, and may add only a little to it.
				if page.Status < 400 || page.Status >= 500 || len(page.Body) > len(c.typed)+2<<20 {
					t.Error("it is not a short refusal")
				}
			})
		})
	}
}
