package htmlform

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Parse finds the forms of a page. It expects what the dashboard's templates
// write: every element closed, and every field inside its form.
func Parse(source []byte) *Page {
	p := parser{page: &Page{source: source}, tokens: html.NewTokenizer(bytes.NewReader(source))}
	for kind := p.next(); kind != html.ErrorToken; kind = p.next() {
		switch kind {
		case html.StartTagToken, html.SelfClosingTagToken:
			p.startTag(p.tokens.Token())
		case html.EndTagToken:
			p.endTag(p.tokens.Token().Data)
		case html.TextToken:
			p.text()
		}
	}
	return p.page
}

type parser struct {
	page       *Page
	tokens     *html.Tokenizer
	start, end int // the byte range of the current token

	// The elements that enclose the current token.
	details []*tag
	form    *Form
	label   *string
	field   *field // a textarea or a select
}

func (p *parser) next() html.TokenType {
	kind := p.tokens.Next()
	p.start, p.end = p.end, p.end+len(p.tokens.Raw())
	return kind
}

func (p *parser) addSpan(start, end int) *span {
	s := &span{start: start, end: end}
	p.page.spans = append(p.page.spans, s)
	return s
}

func (p *parser) startTag(token html.Token) {
	if !slices.Contains([]string{"details", "form", "label", "button", "input", "textarea", "select", "option"}, token.Data) {
		return
	}
	t := &tag{p.addSpan(p.start, p.end), token}
	switch {
	case t.Data == "details":
		p.details = append(p.details, t)
	case t.Data == "form" && strings.EqualFold(t.get("method"), "post"):
		p.form = &Form{tag: t, actions: []string{t.get("action")}, details: slices.Clone(p.details)}
	case p.form == nil:
	case t.Data == "label":
		p.label = new(string)
	case t.Data == "button" && t.has("formaction"):
		p.form.actions = append(p.form.actions, t.get("formaction"))
	case t.Data == "option" && p.field != nil:
		p.field.options = append(p.field.options, &option{tag: t})
	case t.Data != "button" && t.has("name") && !t.has("disabled"):
		p.addField(t)
	}
}

func (p *parser) addField(t *tag) {
	f := &field{tag: t, name: t.get("name"), kind: cmp.Or(t.get("type"), t.Data), label: cmp.Or(p.label, new(string))}
	p.form.fields = append(p.form.fields, f)
	if t.Data != "input" {
		p.field = f
	}
}

func (p *parser) text() {
	switch {
	case p.field != nil && len(p.field.options) > 0:
		p.field.options[len(p.field.options)-1].text += strings.TrimSpace(string(p.tokens.Text()))
	case p.field == nil && p.label != nil && *p.label == "":
		*p.label = strings.TrimSpace(string(p.tokens.Text()))
	}
}

func (p *parser) endTag(name string) {
	switch {
	case name == "details" && len(p.details) > 0:
		p.details = p.details[:len(p.details)-1]
	case name == "label":
		p.label = nil
	case name == "textarea" && p.field != nil:
		p.field.content, p.field.source = p.addSpan(p.field.end, p.start), p.page.source[p.field.end:p.start]
		p.field = nil
	case name == "select":
		p.field = nil
	case name == "form" && p.form != nil:
		p.form.end = p.addSpan(p.start, p.start)
		p.page.Forms, p.form = append(p.page.Forms, p.form), nil
	}
}
