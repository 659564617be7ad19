package htmlform

import (
	"cmp"
	"html"
	"slices"
	"strings"
)

// IsPrecondition reports whether a field with this name says which state of a thing its form showed.
func IsPrecondition(name string) bool {
	return name == "version" || strings.HasPrefix(name, "expected_")
}

type field struct {
	*tag

	name  string
	kind  string  // an input's type, or else the element's name
	label *string // shared with the parser, since a checkbox comes before its label's text

	options []*option // a select's
	content *span     // a textarea's
	source  []byte    // of that content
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

// fill shows the values that were sent under the field's name.
func (f *field) fill(sent []string) Change {
	change := Change{Label: cmp.Or(*f.label, f.get("aria-label"), f.name), Multiline: f.kind == "textarea"}
	switch {
	case f.kind == "checkbox" || f.kind == "radio": // a browser sends nothing for one that is off
		on := slices.Contains(sent, cmp.Or(f.get("value"), "on"))
		change.Stored, change.Typed = onOrOff(f.has("checked")), onOrOff(on)
		f.toggle("checked", on)
	case f.kind == "hidden" || f.kind == "file" || len(sent) == 0:
	case f.kind == "select":
		change.Stored = f.chosen()
		for _, o := range f.options {
			o.toggle("selected", slices.Contains(sent, o.value()))
		}
		change.Typed = f.chosen()
	case f.kind == "textarea":
		// A browser drops the line break that follows the start tag.
		change.Stored = strings.TrimPrefix(lineFeeds(html.UnescapeString(string(f.source))), "\n")
		change.Typed = lineFeeds(sent[0])
		f.content.replaceWithText(change.Typed)
	default:
		change.Stored, change.Typed = f.get("value"), sent[0]
		f.set("value", sent[0])
	}
	return change
}

// chosen is the text of a select's selected options. With none selected, a browser shows the first.
func (f *field) chosen() string {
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

func lineFeeds(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }

func onOrOff(on bool) string {
	if on {
		return "on"
	}
	return "off"
}
