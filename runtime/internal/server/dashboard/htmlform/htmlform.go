// Package htmlform finds the forms in a rendered page and edits them in place. A template then only has
// to show stored values: the user's input is put back afterwards, in the same way for every form.
package htmlform

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Page is an HTML document with edits. Whatever is not edited is written out byte for byte.
type Page struct {
	// Forms holds the page's POST forms.
	Forms []*Form

	source []byte
	spans  []*span // in the order of the source
}

// A span is a byte range of the source that can be replaced. An empty span is an insertion point.
type span struct {
	start, end  int
	replacement *string
	isText      bool // the replacement is plain text, which Write escapes
}

func (s *span) replace(markup string) { s.replacement = &markup }

func (s *span) replaceWithText(text string) { s.replacement, s.isText = &text, true }

// A tag is the span of a start tag.
type tag struct {
	*span
	html.Token
}

func (t *tag) lookup(name string) (string, bool) {
	for _, attribute := range t.Attr {
		if attribute.Key == name {
			return attribute.Val, true
		}
	}
	return "", false
}

func (t *tag) get(name string) string {
	value, _ := t.lookup(name)
	return value
}

func (t *tag) has(name string) bool {
	_, found := t.lookup(name)
	return found
}

func (t *tag) set(name, value string) {
	if i := slices.IndexFunc(t.Attr, func(a html.Attribute) bool { return a.Key == name }); i >= 0 {
		t.Attr[i].Val = value
	} else {
		t.Attr = append(t.Attr, html.Attribute{Key: name, Val: value})
	}
	t.rewrite()
}

// toggle adds or removes an attribute that has no value, such as checked.
func (t *tag) toggle(name string, on bool) {
	switch {
	case on == t.has(name):
	case on:
		t.set(name, "")
	default:
		t.Attr = slices.DeleteFunc(t.Attr, func(a html.Attribute) bool { return a.Key == name })
		t.rewrite()
	}
}

func (t *tag) rewrite() {
	pieces := []string{"<", t.Data}
	for _, attribute := range t.Attr {
		if pieces = append(pieces, " ", attribute.Key); attribute.Val != "" || attribute.Key == "value" {
			pieces = append(pieces, `="`, html.EscapeString(attribute.Val), `"`)
		}
	}
	t.replace(strings.Join(append(pieces, ">"), ""))
}

// LongText is a large text that Write substitutes for a placeholder in the page's source.
type LongText struct{ Placeholder, Text string }

// textEscaper escapes only what an element's content requires, so that a long text grows little.
var textEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;")

// Write writes the page with its edits and long texts. The long texts must be in source order.
//
//nolint:errcheck // a bufio.Writer keeps its first error for Flush
func (p *Page) Write(w io.Writer, long []LongText) error {
	out := bufio.NewWriter(w)
	copySource := func(source []byte) {
		for _, text := range long {
			if before, after, found := bytes.Cut(source, []byte(text.Placeholder)); found {
				out.Write(before)
				textEscaper.WriteString(out, text.Text)
				source = after
			}
		}
		out.Write(source)
	}
	var pos int
	for _, s := range p.spans {
		if s.replacement == nil {
			continue
		}
		copySource(p.source[pos:s.start])
		if pos = s.end; s.isText {
			out.WriteByte('\n') // a browser drops the line break that follows a textarea's start tag
			textEscaper.WriteString(out, *s.replacement)
		} else {
			out.WriteString(*s.replacement)
		}
	}
	copySource(p.source[pos:])
	return out.Flush()
}
