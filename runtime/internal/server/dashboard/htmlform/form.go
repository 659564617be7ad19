package htmlform

import (
	"net/url"
	"slices"
)

// Form is a form in a Page.
type Form struct {
	tag      *tag
	actions  []string // its own, then those of its buttons
	fields   []*field
	details  []*tag // those that it is inside
	foot     *span  // just before its end tag
	appended string
}

// Action is where the form is sent. Empty means the page's own address.
func (f *Form) Action() string { return f.actions[0] }

// Set gives the form an attribute.
func (f *Form) Set(name, value string) { f.tag.set(name, value) }

// Append adds markup at the end of the form.
func (f *Form) Append(markup string) {
	f.appended += markup
	f.foot.replace(f.appended)
}

// Reveal opens the details elements that the form is folded in.
func (f *Form) Reveal() {
	for _, details := range f.details {
		details.toggle("open", true)
	}
}

// Sent reports whether this is the form that was sent to a path with these values.
// Forms with one action, as in the rows of a table, differ in its query or in a hidden field.
func (f *Form) Sent(path string, sent url.Values) bool {
	differs := func(name, value string) bool {
		return sent.Has(name) && !IsPrecondition(name) && !slices.Contains(sent[name], value)
	}
	if slices.ContainsFunc(f.fields, func(field *field) bool { return field.kind == "hidden" && differs(field.name, field.get("value")) }) {
		return false
	}
	return slices.ContainsFunc(f.actions, func(action string) bool {
		to, err := url.Parse(action)
		if err != nil || to.Path != "" && to.Path != path {
			return false
		}
		for name, values := range to.Query() {
			if differs(name, values[0]) {
				return false
			}
		}
		return true
	})
}

// Change is a field whose typed value is not the stored one.
type Change struct {
	Label, Stored, Typed string
	Multiline            bool
}

// Filled is what Fill found.
type Filled struct {
	Changes []Change
	// Stale holds the present value of each precondition that has moved on since the changes were typed.
	Stale url.Values
	// LostSecret is set if a secret was typed. No secret is written into a page.
	LostSecret bool
}

// Fill puts what was sent in place of the stored values, and marks each field that
// it changes with data-typed. Changed fields keep the preconditions that they were
// typed under, so that sending them again cannot undo a change that nobody has seen.
//
// A precondition marked data-current moves on only if the form was overtaken: refused
// because of a change, which the page then shows. data-typed-under keeps what was sent.
func (f *Form) Fill(sent url.Values, overtaken bool) Filled {
	filled := Filled{Stale: url.Values{}}
	for _, field := range f.fields {
		if field.isSecret() {
			filled.LostSecret = filled.LostSecret || sent.Get(field.name) != ""
		} else if change := field.fill(sent[field.name]); change.Stored != change.Typed {
			field.toggle("data-typed", true)
			filled.Changes = append(filled.Changes, change)
		}
	}
	for _, field := range f.fields {
		// The form for a new thing sends no version, and may come back as the form of one that exists.
		typedUnder := "0"
		if sent.Has(field.name) {
			typedUnder = sent.Get(field.name)
		}
		switch {
		case !field.isPrecondition() || typedUnder == field.get("value"):
		case field.has("data-current") && overtaken:
			field.set("data-typed-under", typedUnder)
		case field.has("data-current"):
			field.set("value", typedUnder)
		case len(filled.Changes) > 0 || filled.LostSecret:
			filled.Stale.Set(field.name, field.get("value"))
			field.set("value", typedUnder)
		}
	}
	return filled
}
