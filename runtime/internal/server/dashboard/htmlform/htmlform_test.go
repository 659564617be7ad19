package htmlform

import (
	"net/url"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func render(page *Page) string {
	var out strings.Builder
	_ = page.Write(&out, nil) // a strings.Builder takes every write
	return out.String()
}

func TestFill(t *testing.T) {
	const version = `<input type="hidden" name="version" value="2">`
	for name, c := range map[string]struct{ fields, sent, want string }{
		"text":          {`<input name="a" value="old">`, "a=%22%3E%3Cb%3E", `<input name="a" value="&#34;&gt;&lt;b&gt;" data-typed>`},
		"not sent":      {`<input name="a" value='old'>`, "", `<input name="a" value='old'>`},
		"textarea":      {`<textarea name="a">old</textarea>`, "a=%0D%0A%3C/textarea%3E%26", "<textarea name=\"a\" data-typed>\n\n&lt;/textarea>&amp;</textarea>"},
		"same textarea": {"<textarea name=\"a\">\n&#34;\n</textarea>", "a=%22%0D%0A", "<textarea name=\"a\">\n\"\n</textarea>"},
		"checkbox off":  {`<input type="checkbox" name="a" checked>`, "", `<input type="checkbox" name="a" data-typed>`},
		"checkboxes":    {`<input type="checkbox" name="a" value="1"><input type="checkbox" name="a" value="2">`, "a=2", `<input type="checkbox" name="a" value="1"><input type="checkbox" name="a" value="2" checked data-typed>`},
		"radios":        {`<input type="radio" name="a" value="1" checked><input type="radio" name="a" value="2">`, "a=2", `<input type="radio" name="a" value="1" data-typed><input type="radio" name="a" value="2" checked data-typed>`},
		"disabled":      {`<input type="checkbox" name="a" checked disabled>`, "", `<input type="checkbox" name="a" checked disabled>`},
		"select":        {`<select name="a"><option selected>x</option><option value="">y</option></select>`, "a=", `<select name="a" data-typed><option>x</option><option value="" selected>y</option></select>`},
		"secrets":       {`<input type="password" name="a"><textarea name="b" autocomplete="off"></textarea>`, "a=s&b=s", `<input type="password" name="a"><textarea name="b" autocomplete="off"></textarea>`},
		"old text":      {version + `<input name="a">`, "version=1&a=x", `<input type="hidden" name="version" value="1"><input name="a" value="x" data-typed>`},
		"old secret":    {version + `<input type="password" name="a">`, "version=1&a=s", `<input type="hidden" name="version" value="1"><input type="password" name="a">`},
		"no version":    {version + `<input name="a">`, "a=x", `<input type="hidden" name="version" value="0"><input name="a" value="x" data-typed>`},
		"nothing typed": {version + `<input name="a" value="x">`, "version=1&a=x", version + `<input name="a" value="x">`},
	} {
		page := Parse([]byte(`<form method="post">` + c.fields + `</form>`))
		page.Forms[0].Fill(assert.Must(url.ParseQuery(c.sent)), false)
		assert.Equal(t, name, render(page), `<form method="post">`+c.want+`</form>`)
	}
}

func TestOnlyAConflictRenewsACurrentVersion(t *testing.T) {
	for conflict, want := range map[bool]string{false: `value="1" data-current>`, true: `value="2" data-current data-typed-under="1">`} {
		page := Parse([]byte(`<form method="post"><input type="hidden" name="version" value="2" data-current></form>`))
		page.Forms[0].Fill(url.Values{"version": {"1"}}, conflict)
		assert.Contains(t, render(page), want)
	}
}

func TestFillReportsAConflictByItsLabels(t *testing.T) {
	page := Parse([]byte(`<form method="post"><input type="hidden" name="expected_url" value="b">
		<label>URL <input name="url" value="b"><small>A hint</small></label>
		<label><input type="checkbox" name="enabled">Enabled</label></form>`))
	assert.DeepEqual(t, "filled", page.Forms[0].Fill(url.Values{"expected_url": {"a"}, "url": {"c"}, "enabled": {"on"}}, true), FillResult{
		Changes: []Change{{Label: "URL", Stored: "b", Typed: "c"}, {Label: "Enabled", Stored: "off", Typed: "on"}},
		Stale:   url.Values{"expected_url": {"b"}},
	})
}

func TestMatchesTellsFormsApart(t *testing.T) {
	const source = `<script>"<form method=post></form>"</script><form action="/grants"></form>
		<form method="post" action="/grants?kind=agent&amp;version=2"></form>
		<form method="post" action="/grants?kind=user"><input type="hidden" name="member" value="ann"></form>
		<form method="post" action="/grants?kind=user"><input type="hidden" name="member" value="bob"></form>
		<form method="post" action="/caf%C3%A9/approve"><button formaction="/caf%C3%A9/reject"></button></form>`
	page := Parse([]byte(source))
	for address, want := range map[string][]int{
		"/grants?kind=agent&version=1": {0}, "/grants?kind=user&member=bob": {2}, "/grants?kind=user&member=gone": nil, "/café/reject": {3},
	} {
		var got []int
		for i, form := range page.Forms {
			if to := assert.Must(url.Parse(address)); form.Matches(to.Path, to.Query()) {
				got = append(got, i)
			}
		}
		assert.DeepEqual(t, address, got, want)
	}
	assert.Equal(t, "the page", render(page), source)
}
