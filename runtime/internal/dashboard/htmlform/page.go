// Package htmlform finds the forms in a rendered page and edits them in place.
// With it, a template only has to show stored values: what was typed is put back
// afterwards, in the same way for every form.
package htmlform

import (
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
}

func (s *span) replace(markup string) { s.replacement = &markup }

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
	markup := "<" + t.Data
	for _, attribute := range t.Attr {
		if markup += " " + attribute.Key; attribute.Val != "" || attribute.Key == "value" {
			markup += `="` + html.EscapeString(attribute.Val) + `"`
		}
	}
	t.replace(markup + ">")
}

// WriteTo writes the page with its edits.
func (p *Page) WriteTo(w io.Writer) (int64, error) {
	var pieces []io.Reader
	var at int
	for _, s := range p.spans {
		if s.replacement != nil {
			pieces, at = append(pieces, bytes.NewReader(p.source[at:s.start]), strings.NewReader(*s.replacement)), s.end
		}
	}
	return io.Copy(w, io.MultiReader(append(pieces, bytes.NewReader(p.source[at:]))...))
}
