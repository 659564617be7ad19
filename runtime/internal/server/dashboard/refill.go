package dashboard

import (
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard/htmlform"
)

// replaceField is the button that saves over a conflict. Its value holds the
// preconditions that were present when the conflict was shown.
const replaceField = "_replace"

// prepare gives each form of a rendered page its token.
func (v *Visit) prepare(source []byte) *htmlform.Page {
	page := htmlform.Parse(source)
	for _, form := range page.Forms {
		form.Append(`<input type="hidden" name="` + tokenField + `" value="` + v.newToken() + `">`)
		if strings.HasPrefix(form.Action(), workspaces) {
			// After Back, a browser would put old text into a page that has a new version,
			// or that someone else is signed in to. The script restores it safely instead.
			form.Set("autocomplete", "off")
			form.Set("data-managed", "")
		}
	}
	return page
}

// refill puts what was typed back into the form that was refused, and shows any conflict under it.
func (v *Visit) refill(page *htmlform.Page, templates *template.Template) error {
	if v.problem == nil || v.R.PostForm == nil {
		return nil
	}
	at := slices.IndexFunc(page.Forms, func(form *htmlform.Form) bool { return form.Sent(v.R.URL.Path, v.form) })
	if at < 0 {
		return nil
	}
	form := page.Forms[at]
	form.Set("data-refused", "")
	form.Reveal()
	var notes strings.Builder
	err := templates.ExecuteTemplate(&notes, "refused-form", struct {
		htmlform.Filled

		Page string // in the workspace, if the form is in one
	}{form.Fill(v.form, isOvertaken(v.problem)), v.d.pageFor(v.R.URL)})
	form.Append(notes.String())
	return err
}

// takeReplacement holds the form to the state that its conflict showed, if its sender chose to save over that.
func (v *Visit) takeReplacement() error {
	present, _ := url.ParseQuery(v.R.PostForm.Get(replaceField)) // what does not parse replaces nothing
	for name := range present {
		if htmlform.IsPrecondition(name) {
			v.form.Set(name, present.Get(name))
		}
		if err := text.Check("the form", present.Get(name)); err != nil {
			return err
		}
	}
	return nil
}
