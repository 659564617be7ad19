package htmlform

import (
	"cmp"
	"html"
	"slices"
	"strings"
)

// IsPrecondition reports whether a field of this name records the version or state that its form showed.
func IsPrecondition(name string) bool {
	return name == "version" || strings.HasPrefix(name, "expected_")
}

type field struct {
	*tag

	name  string
	kind  string  // an input's type, or else the element's name
	label *string // filled in by the parser later, since a checkbox comes before its label's text

	options []*option // for a select
	content *span     // for a textarea
	source  []byte    // the textarea's original content
}

type option struct {
	*tag

	text string
}

func (o *option) value() string {
	if value, found := o.lookup("value"); found {
		return value
	}
	return o.text
}

func (f *field) isPrecondition() bool { return f.kind == "hidden" && IsPrecondition(f.name) }

func (f *field) isSecret() bool { return f.kind == "password" || f.get("autocomplete") == "off" }

// fill sets the field to the submitted values, and returns its old and new value for display.
func (f *field) fill(sent []string) Change {
	change := Change{Label: cmp.Or(*f.label, f.get("aria-label"), f.name), Multiline: f.kind == "textarea"}
	switch {
	case f.kind == "checkbox" || f.kind == "radio": // a browser sends nothing for an unchecked box
		on := slices.Contains(sent, cmp.Or(f.get("value"), "on"))
		change.Stored, change.Typed = onOrOff(f.has("checked")), onOrOff(on)
		f.toggle("checked", on)
	case f.kind == "hidden" || f.kind == "file" || len(sent) == 0:
	case f.kind == "select":
		change.Stored = f.selectedText()
		for _, o := range f.options {
			o.toggle("selected", slices.Contains(sent, o.value()))
		}
		change.Typed = f.selectedText()
	case f.kind == "textarea":
		// A browser drops the line break that follows the start tag.
		change.Stored = strings.TrimPrefix(normalizeNewlines(html.UnescapeString(string(f.source))), "\n")
		change.Typed = normalizeNewlines(sent[0])
		f.content.replaceWithText(change.Typed)
	default:
		change.Stored, change.Typed = f.get("value"), sent[0]
		f.set("value", sent[0])
	}
	return change
}

// selectedText returns the text of a select's selected options. A browser defaults to the first option.
func (f *field) selectedText() string {
	var texts []string
	for _, o := range f.options {
		if o.has("selected") {
			texts = append(texts, o.text)
		}
	}
	if len(texts) == 0 && len(f.options) > 0 && !f.has("multiple") {
		return f.options[0].text
	}
	return strings.Join(texts, ", ")
}

func normalizeNewlines(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
