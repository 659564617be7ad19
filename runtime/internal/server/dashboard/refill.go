package dashboard

import (
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard/htmlform"
)

// replaceField names the "Save mine anyway" button. Its value is a query string with the versions
// that were stored when the conflict was shown.
const replaceField = "_replace"

// prepareForms parses a rendered page, and adds a token to each form. It marks a workspace's forms for forms.js.
func (r *Request) prepareForms(source []byte) *htmlform.Page {
	page := htmlform.Parse(source)
	for _, form := range page.Forms {
		form.Append(`<input type="hidden" name="` + tokenField + `" value="` + r.newFormToken() + `">`)
		if strings.HasPrefix(form.Action(), workspacePrefix) {
			// On Back, the browser would restore old input into a page that has a newer version, or that
			// belongs to another user. So turn that off, and let drafts.js restore the input safely.
			form.SetAttr("autocomplete", "off")
			form.SetAttr("data-managed", "")
		}
	}
	return page
}

// refill puts the user's input back into the refused form, and shows any conflict below its fields.
func (r *Request) refill(page *htmlform.Page, templates *template.Template) error {
	if r.problem == nil || r.HTTP.PostForm == nil {
		return nil
	}
	i := slices.IndexFunc(page.Forms, func(form *htmlform.Form) bool { return form.Matches(r.HTTP.URL.Path, r.form) })
	if i < 0 {
		return nil
	}
	form := page.Forms[i]
	form.SetAttr("data-refused", "")
	form.Reveal()
	var notes strings.Builder
	err := templates.ExecuteTemplate(&notes, "refused-form", struct {
		htmlform.FillResult

		Page string // the form's page, or "" outside a workspace
	}{form.Fill(r.form, isVersionConflict(r.problem)), r.d.pageFor(r.HTTP.URL)})
	form.Append(notes.String())
	return err
}

// applyOverwrite handles "Save mine anyway": it replaces the form's versions with the button's.
func (r *Request) applyOverwrite() error {
	versions, _ := url.ParseQuery(r.HTTP.PostForm.Get(replaceField)) // a malformed value replaces nothing
	for name := range versions {
		if htmlform.IsPrecondition(name) {
			r.form.Set(name, versions.Get(name))
		}
		if err := text.Check("the form", versions.Get(name)); err != nil {
			return err
		}
	}
	return nil
}
