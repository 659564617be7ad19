package pages

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/browser"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func (s site) count(path, text string) int {
	return strings.Count(s.Operator().Get(path).OK().Body, text)
}

func TestADoubleClickIsCarriedOutOnce(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	s.admin.Submit("/workflows", form("slug", "expenses", "definition", expenses)).OK()
	s.admin.Submit("/workflows/expenses/publish", form("version", "1")).OK()
	invitation := s.Operator().Invite("new@example.test", "admin")

	tab := browser.Open(t)
	tab.Latency() // the second click comes before the first is answered
	twice := func(button, outcome string) {
		t.Helper()
		tab.Next(func() { tab.DoublePress(button) })
		assert.Contains(t, tab.Text("main"), outcome)
		assert.Equal(t, "alerts after "+button, browser.Evaluate[int](tab, `document.querySelectorAll("[role=alert]").length`), 0)
	}
	tab.Go(invitation)
	tab.Fill("[name=password]", harness.Password)
	twice("Accept the invitation", "Welcome to")

	tab.Go(s.URL + s.ann.Base + "/keys")
	tab.Fill("[name=name]", "Doubled")
	twice("Create the key", "goclaw_")
	assert.Equal(t, "keys", s.count("/v1/api-keys", `"Doubled"`), 1)

	tab.Go(s.URL + s.ann.Base + planPage)
	tab.Fill("[name=content]", "Another plan")
	twice("Save", "Saved.")

	tab.Go(s.URL + s.ann.Base + "/workflows/expenses")
	twice("Run", "May I buy")
	assert.Equal(t, "runs", strings.Count(s.admin.Page("/workflows/expenses").Body, "/expenses/runs/"), 1)

	tab.Go(s.URL + s.ann.Base + "/apps")
	tab.Press("Register a client")
	tab.Fill("[name=name]", "Reloaded")
	tab.Fill("[name=redirect_uris]", s.URL+"/back")
	twice("Register", "Reloaded is registered")
	tab.Reload()
	assert.Equal(t, "clients", strings.Count(s.admin.Page("/apps").Body, "<b>Reloaded</b>"), 1)

	tab.Go(find(t, s.admin.Submit("/members/reset", form("member", bob)).OK(), `(http://[^<]*/app/reset[^<]*)<`))
	tab.Fill("[name=password]", harness.Password+" staple")
	twice("Set the password", "Your password is changed")
}

// TestWithoutScriptARepeatGetsTheFirstAnswer tests the server's own protection against repeats.
// Without JavaScript, the browser submits each form again on a reload.
func TestWithoutScriptARepeatGetsTheFirstAnswer(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	tab := s.open(t, ann, "/keys")
	tab.NoScript()
	tab.Reload()
	tab.Fill("[name=name]", "Reloaded\r")
	tab.Shows("Your new key")
	secret := tab.Text("#secret pre")
	tab.Reload()
	tab.Shows("carried out only once", secret)
	assert.Equal(t, "keys", s.count("/v1/api-keys", `"Reloaded"`), 1)

	tab.Go(s.URL + s.ann.Base + "/memory/document")
	tab.Fill("[name=content]", "Typed for an hour")
	tab.DropCookies()
	tab.Fill("[name=path]", "late.md\r")
	tab.Shows("sign in from another tab")
	other := tab.NewTab()
	other.Go(s.URL + "/app/sign-in")
	other.SignIn(ann)
	tab.Reload()
	tab.Shows("Saved.")
	tab.Holds("[name=content]", "Typed for an hour")
}

func TestCopiesOfAFormThatArriveTogetherShareOneAnswer(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, options, func(t *testing.T, in *harness.Instance) {
		owner := in.Owner()
		create := owner.Page("/keys").Form("/keys").With("name", "Raced")
		answers := make([]*harness.Response, 6)
		var copies sync.WaitGroup
		for i := range answers {
			copies.Go(func() { answers[i] = owner.SendForm(create) })
		}
		copies.Wait()
		secret := find(t, answers[0].OK(), `(goclaw_\w+)</pre>`)
		for _, answer := range answers {
			answer.OK().Shows(secret)
		}
		assert.Equal(t, "keys", site{Instance: in}.count("/v1/api-keys", `"Raced"`), 1)
		owner.SendForm(create.With("name", "Another")).OK().Lacks(secret, "more than once")

		// The first answer never reaches this browser, so the second must sign it in.
		invitation := in.Operator().Invite(ann, "member")
		join := in.Visitor().Visit(invitation).Form("/join").With("password", harness.Password)
		in.Visitor().SendForm(join).OK()
		in.Visitor().SendForm(join).OK().Shows("carried out only once", "Welcome to", ann)
		in.Visitor().SendForm(join.With("password", "somebody else's guess")).Want(404)
		in.SignedIn(bob, "admin").SendForm(create).Want(409).Lacks(secret)

		for _, name := range assert.Must(filepath.Glob(filepath.Join(in.DataDir, "dewee.db*"))) {
			stored := string(assert.Must(os.ReadFile(name)))
			if strings.Contains(stored, secret) || strings.Contains(stored, harness.Password) || strings.Contains(stored, url.QueryEscape(harness.Password)) {
				t.Errorf("%s holds a secret in the clear", name)
			}
		}
	})
}

func TestAnOlderPageRotatesAndDeletesNothingNewer(t *testing.T) {
	s := start(t)
	s.ann.Submit("/keys", form("name", "Laptop", "scopes", "mcp.tools.read")).OK()
	older := s.ann.Page("/keys").Form("/rotate")
	s.ann.SendForm(s.ann.Page("/keys").Form("/rotate")).OK()
	s.ann.SendForm(older).Want(409).Shows("has been rotated since")

	upload(s.ann, "/skills", nil, "a.zip", skillZIP("brewing", "Brew coffee.", "Grind finely.")).OK()
	older = s.ann.Page("/skills/brewing").Form("/delete")
	s.bob.Submit("/skills/brewing/delete", nil).OK()
	upload(s.bob, "/skills", nil, "a.zip", skillZIP("brewing", "Brew tea.", "Steep it.")).OK()
	s.ann.SendForm(older).Want(409).Shows("Nothing was deleted", "Steep it.")

	s.writePlan("The first plan")
	shown := s.ann.Page("/memory").Form("/upload").With("replace", "on")
	s.writePlan("Plan by Bob")
	upload(s.ann, "/memory/upload", shown.Values, "plan.md", "Plan by Ann").Want(409).Shows("newer change to plan.md")
}
