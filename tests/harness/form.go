package harness

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Form is an HTML form with the values that a browser would submit if the user changed nothing.
type Form struct {
	Action string
	Values url.Values
}

// With returns a copy with a field's values replaced. With no values, the field is omitted.
func (f Form) With(name string, values ...string) Form {
	f.Values = maps.Clone(f.Values)
	f.Values[name] = values
	return f
}

// SendForm submits a form and follows the redirects.
func (v Visitor) SendForm(form Form) *Response {
	v.tb.Helper()
	return v.PostForm(form.Action, form.Values)
}

// Form returns the page's first form whose action, with or without its query, ends in suffix.
func (r *Response) Form(suffix string) Form {
	r.tb.Helper()
	for _, form := range r.Forms() {
		if path, _, _ := strings.Cut(form.Action, "?"); strings.HasSuffix(path, suffix) || strings.HasSuffix(form.Action, suffix) {
			return form
		}
	}
	r.tb.Fatalf("%s has no form for %s: %.3000s", r.Path, suffix, r.Text())
	return Form{}
}

// Forms returns the page's forms whose method is POST.
func (r *Response) Forms() (forms []Form) {
	page, _ := html.Parse(strings.NewReader(r.Body)) // fails only if the reader does
	for node := range page.Descendants() {
		if method, _ := attribute(node, "method"); node.Data != "form" || method != "post" {
			continue
		}
		action, _ := attribute(node, "action")
		form := Form{Action: cmp.Or(action, r.Path), Values: url.Values{}}
		for field := range node.Descendants() {
			if name, named := attribute(field, "name"); named {
				if value, sent := fieldValue(field); sent {
					form.Values.Add(name, value)
				}
			}
		}
		forms = append(forms, form)
	}
	return forms
}

func fieldValue(field *html.Node) (value string, sent bool) {
	value, _ = attribute(field, "value")
	switch kind, _ := attribute(field, "type"); {
	case field.Data == "button" || kind == "file":
		return "", false
	case kind == "checkbox" || kind == "radio":
		_, checked := attribute(field, "checked")
		return cmp.Or(value, "on"), checked
	case field.Data == "textarea":
		return textOf(field), true
	case field.Data == "select":
		return selectedValue(field)
	}
	return value, true
}

func selectedValue(list *html.Node) (value string, found bool) {
	for option := range list.Descendants() {
		if _, selected := attribute(option, "selected"); option.Type == html.ElementNode && option.Data == "option" && (selected || !found) {
			if value, found = attribute(option, "value"); !found {
				value, found = textOf(option), true
			}
		}
	}
	return value, found
}

func textOf(node *html.Node) string {
	if node.FirstChild == nil {
		return ""
	}
	return node.FirstChild.Data
}

func attribute(node *html.Node, name string) (string, bool) {
	at := slices.IndexFunc(node.Attr, func(a html.Attribute) bool { return a.Key == name })
	if at < 0 {
		return "", false
	}
	return node.Attr[at].Val, true
}
