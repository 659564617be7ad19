package pages

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/browser"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const planPage = "/memory/document?agent=default&scope=shared&path=plan.md"

func (s site) writePlan(content string) {
	s.Operator().PutDocument("default", harness.Document{Path: "plan.md", Content: content})
}

func TestBackNeverPairsOldTextWithANewVersion(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	s.bob.Submit("/workflows", form("slug", "expenses", "definition", expenses)).OK()
	tab := s.open(t, ann, planPage)
	leaveAndReturn := func() {
		tab.Next(func() { tab.Press("Keys") })
		tab.Back()
	}

	tab.Fill("[name=content]", "Plan by Ann")
	s.writePlan("Plan by Bob")
	leaveAndReturn()
	tab.Next(func() { tab.Press("Save") })
	s.bob.Page(planPage).Shows("Plan by Bob")
	tab.Shows("Nothing was saved", "-Plan by Bob", "+Plan by Ann")
	tab.Press("Save")
	tab.Shows("Saved.")
	s.bob.Page(planPage).Shows("Plan by Ann")

	const flow = "/workflows/expenses"
	tab.Go(s.URL + s.ann.Base + flow)
	tab.Press("Edit the definition")
	browser.Evaluate[bool](tab, `(document.querySelector("[name=definition]").focus(), true)`)
	tab.Type("# By Ann\r")
	s.bob.Submit(flow, form("version", "1", "definition", expenses+"# By Bob\n")).OK()
	leaveAndReturn()
	for range 2 { // only the button below the diff overwrites Bob's change
		tab.Next(func() { tab.Press("Save the draft") })
		tab.Shows("Nothing was saved", "-# By Bob", "+# By Ann")
	}
	tab.Screenshots("form-conflict")
	tab.Press("Save mine anyway")
	tab.Shows("Saved the draft.")
	s.bob.Page(flow).Shows("By Ann").Lacks("By Bob")
}

func TestTextOutlivesAnEndedSessionAndANetworkCut(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	tab := s.open(t, ann, planPage)

	tab.Fill("[name=content]", "Typed for an hour")
	s.ann.Submit("/account/sign-out-elsewhere", nil).OK()
	tab.Press("Save")
	tab.SignIn(ann)
	assert.Equal(t, "text after signing in", tab.Value("[name=content]"), "Typed for an hour")
	tab.Screenshots("form-draft")

	tab.Offline(true)
	tab.Press("Save")
	tab.Shows("check your connection")
	tab.Offline(false)
	tab.Press("Save")
	tab.Shows("Saved.")
	s.bob.Page(planPage).Shows("Typed for an hour")

	// The server refuses a large form without reading it.
	large := strings.Repeat("Line of text.\n", 100_000)
	browser.Evaluate[bool](tab, `(document.querySelector("[name=content]").value = "Line of text.\n".repeat(100000), true)`)
	tab.DropCookies()
	tab.Press("Save")
	tab.SignIn(ann)
	if tab.Value("[name=content]") != large {
		t.Error("a large text was lost")
	}
	tab.Press("Discard")
	tab.Holds("[name=content]", "Typed for an hour")
}

func TestADraftIsOfferedAndNeverReachesAnotherPerson(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	tab := s.open(t, ann, planPage)

	tab.Fill("[name=content]", "Private to Ann")
	tab.Next(func() { tab.Press("Memory") })
	tab.Next(func() { tab.Press("plan.md") })
	assert.Equal(t, "text after following a link", tab.Value("[name=content]"), "The first plan")
	tab.Press("Restore")
	tab.Holds("[name=content]", "Private to Ann")

	tab.DropCookies()
	tab.Press("Save")
	tab.SignIn(bob)
	for range 3 {
		assert.Lacks(t, browser.Evaluate[string](tab, `JSON.stringify(sessionStorage) + document.querySelector("[name=content]")?.value`), "Private")
		tab.Back()
	}

	// A page that Bob left open does not act for Ann, who has signed in since.
	tab.Go(s.URL + s.ann.Base + "/memory/document?scope=personal")
	tab.Fill("[name=path]", "diary.md")
	tab.Fill("[name=content]", "Private to Bob")
	other := tab.NewTab()
	other.Go(s.URL + "/app/sign-in")
	other.SignIn(ann)
	tab.Press("Save")
	tab.Shows("Someone else has signed in")
	s.ann.Page("/memory").Lacks("diary.md")
}

func TestAConflictIsShownAgainAfterAReload(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	tab := s.open(t, ann, planPage)
	tab.Fill("[name=content]", "Plan by Ann")
	s.writePlan("Plan by Bob")
	tab.Next(func() { tab.Press("Save") })
	tab.Reload()
	tab.Holds("[name=content]", "Plan by Ann")
	tab.Next(func() { tab.Press("Save") })
	assert.Contains(t, tab.Text("main"), "-Plan by Bob")

	tab.Press("Save")
	tab.Shows("Saved.")
	s.bob.Page(planPage).Shows("Plan by Ann")
	assert.Lacks(t, tab.Text("main"), "earlier")
}

func TestADraftOutlivesWhatItWasAbout(t *testing.T) {
	s := start(t)
	s.writePlan("The first plan")
	s.bob.Submit("/workflows", form("slug", "expenses", "definition", expenses)).OK()
	tab := s.open(t, ann, planPage)
	tab.Fill("[name=content]", hostile)
	s.Operator().Do("DELETE", harness.DocumentPath("default", "plan.md"), nil).OK()
	for range 2 {
		tab.Reload()
		assert.Contains(t, tab.Text("main"), "Not found", hostile)
	}
	tab.Screenshots("form-orphan")
	tab.Press("Discard")
	tab.Await("lose", `text => !document.body.innerText.includes(text)`, hostile)
	tab.Reload()
	assert.Lacks(t, tab.Text("main"), hostile)

	tab.Go(s.URL + s.ann.Base + "/workflows/expenses")
	tab.Press("Edit the definition")
	tab.Fill("[name=definition]", "# By Ann")
	tab.Next(func() { tab.Press("Keys") })
	assert.Lacks(t, tab.Text("main"), "# By Ann")
	s.admin.SendForm(s.admin.Page("/workflows/expenses").Form("/delete")).OK()
	tab.Back()
	assert.Contains(t, tab.Text("main"), "Not found", "# By Ann")
}

func TestAnOfferedDraftStaysUntilItIsTaken(t *testing.T) {
	s := start(t)
	tab := s.open(t, ann, "/memory/document?agent=default")
	openAnew := func() {
		tab.Next(func() { tab.Press("Memory") })
		tab.Next(func() { tab.Press("New document") })
	}
	write := func(path, content string) {
		tab.Fill("[name=path]", path)
		tab.Fill("[name=content]", content)
	}
	restore := func(path string) {
		t.Helper()
		assert.Contains(t, tab.Text("main"), path)
		tab.Await("restore", `path => ([...document.querySelectorAll(".draft")].find(bar => bar.innerText.includes(path)).querySelector("button").click(), true)`, path)
	}

	write("first.md", "Typed for an hour")
	openAnew()
	write("second.md", "Saved at once")
	tab.Next(func() { tab.Press("Save") })
	openAnew()
	assert.Lacks(t, tab.Text("main"), "second.md")
	tab.Fill("[name=path]", "third.md")
	openAnew()
	tab.Screenshots("form-drafts")

	tab.Choose("[name=scope]", "personal")
	restore("first.md")
	tab.Holds("[name=content]", "Typed for an hour")
	restore("third.md") // the page then offers the first draft again
	tab.Holds("[name=content]", "")
	restore("first.md")
	tab.Next(func() { tab.Press("Save") })
	s.ann.Page("/memory/document?scope=personal&path=first.md").Shows("Typed for an hour")
	openAnew()
	assert.Lacks(t, tab.Text("main"), "first.md")
	restore("third.md")
}

func TestASecretOutlivesAnEndedSessionWithoutBeingStored(t *testing.T) {
	s, tr := start(t), newTracker(t)
	tab := s.open(t, harness.OwnerName, "/servers")
	tab.Fill("[name=name]", "tracker")
	tab.Fill("[name=url]", tr.listen(t))
	tab.Fill("[name=api_key]", "typed-secret")
	tab.DropCookies()
	tab.Press("Add the server")
	tab.Shows("Sign in in a new tab")
	assert.Lacks(t, browser.Evaluate[string](tab, `JSON.stringify(sessionStorage)`), "typed-secret")

	other := tab.NewTab()
	other.Go(s.URL + "/app/sign-in")
	other.SignIn(harness.OwnerName)
	tab.Press("Add the server")
	tab.Shows("Added tracker")
	s.admin.Submit(trackerPage+"/test", nil).OK()
	tr.wantHeader(t, "Authorization", "Bearer typed-secret")
}

func TestAnAgentsSettingsAreSavedTogether(t *testing.T) {
	s := start(t)
	const page = "/agents/default/settings"
	tab := s.open(t, harness.OwnerName, page)
	tab.Fill("[name=instructions]", "Be brief.")
	tab.Fill("[name=description]", "The runbooks.")
	tab.Next(func() { tab.Press("Save") })
	s.viewer.Page(page).Shows("Be brief.", "The runbooks.")

	shown := s.admin.Page(page)
	s.admin.SendForm(shown.Form("/settings").With("name", "Renamed").With("models", "absent/model")).Want(400).Shows("absent/model")
	s.viewer.Page(page).Lacks("Renamed")
	s.admin.SendForm(shown.Form("/settings").With("name", "Renamed")).OK()
	s.admin.SendForm(shown.Form("/archive")).Want(409).Lacks("This agent is archived")
}
