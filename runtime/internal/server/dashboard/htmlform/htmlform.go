// Package htmlform finds the forms in a rendered page and edits them in place.
// With it, a template only has to show stored values: what was typed is put back
// afterwards, in the same way for every form.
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
	// Forms are those with the method POST.
	Forms []*Form

	source []byte
	spans  []*span // in the order of the source
}

// A span is a part of the source that can be replaced. An empty one is a place to insert at.
type span struct {
	start, end  int
	replacement *string
	isText      bool // the replacement has yet to be escaped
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
	if at := slices.IndexFunc(t.Attr, func(a html.Attribute) bool { return a.Key == name }); at >= 0 {
		t.Attr[at].Val = value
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

// LongText is a text that the page's source holds only a placeholder for.
type LongText struct{ Placeholder, Text string }

// textEscaper escapes only what an element's text needs, which keeps a long one small.
var textEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;")

// Write writes the page with its edits and its long texts, which are in the order of the source.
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
	var at int
	for _, s := range p.spans {
		if s.replacement == nil {
			continue
		}
		copySource(p.source[at:s.start])
		if at = s.end; s.isText {
			out.WriteByte('\n') // a browser drops the line break that follows a textarea's start tag
			textEscaper.WriteString(out, *s.replacement)
		} else {
			out.WriteString(*s.replacement)
		}
	}
	copySource(p.source[at:])
	return out.Flush()
}
