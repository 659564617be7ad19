package htmlform

import (
	"net/url"
	"slices"
)

// Form is a form in a Page.
type Form struct {
	tag      *tag
	actions  []string // the form's action, then its buttons' formactions
	fields   []*field
	details  []*tag // the enclosing <details> elements
	end      *span  // the insertion point before </form>
	appended string
}

// Action returns the form's action attribute. "" means the page's own URL.
func (f *Form) Action() string { return f.actions[0] }

// SetAttr sets an attribute of the form's tag.
func (f *Form) SetAttr(name, value string) { f.tag.set(name, value) }

// Append adds markup at the end of the form.
func (f *Form) Append(markup string) {
	f.appended += markup
	f.end.replace(f.appended)
}

// Reveal opens the <details> elements that enclose the form.
func (f *Form) Reveal() {
	for _, details := range f.details {
		details.toggle("open", true)
	}
}

// Matches reports whether f is the form that posted these values to path. Forms with the same path,
// such as one per table row, are told apart by their action's query or by their hidden fields.
func (f *Form) Matches(path string, sent url.Values) bool {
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

// Change is a field whose submitted value differs from the stored one.
type Change struct {
	Label, Stored, Typed string
	Multiline            bool
}

// FillResult reports how the submitted values differ from the stored ones.
type FillResult struct {
	Changes []Change
	// Stale holds the current value of each precondition that Fill set back to a different, submitted value. It
	// leaves out those marked data-current.
	Stale url.Values
	// LostSecret is set if the user typed a secret. Fill never writes a secret into the page.
	LostSecret bool
}

// Fill replaces the form's stored values with the submitted ones, and marks each changed field with
// data-typed. If anything changed, the form keeps the submitted preconditions too. Sending it again
// then cannot overwrite someone else's change that the user has not seen.
//
// A template marks a precondition data-current if, after a conflict, its page shows the other person's change. Such
// a field keeps the current value only if conflict is true, meaning that the form was refused for a version
// conflict. The submitted value is then kept in data-typed-under.
func (f *Form) Fill(sent url.Values, conflict bool) FillResult {
	result := FillResult{Stale: url.Values{}}
	for _, field := range f.fields {
		if field.isSecret() {
			result.LostSecret = result.LostSecret || sent.Get(field.name) != ""
		} else if change := field.fill(sent[field.name]); change.Stored != change.Typed {
			field.toggle("data-typed", true)
			result.Changes = append(result.Changes, change)
		}
	}
	for _, field := range f.fields {
		// A form that creates an object sends no version. If the object exists, the page may show its edit form
		// instead, so treat the missing version as 0.
		submitted := "0"
		if sent.Has(field.name) {
			submitted = sent.Get(field.name)
		}
		switch {
		case !field.isPrecondition() || submitted == field.get("value"):
		case field.has("data-current") && conflict:
			field.set("data-typed-under", submitted)
		case field.has("data-current"):
			field.set("value", submitted)
		case len(result.Changes) > 0 || result.LostSecret:
			result.Stale.Set(field.name, field.get("value"))
			field.set("value", submitted)
		}
	}
	return result
}
