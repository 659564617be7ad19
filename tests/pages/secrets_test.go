package pages

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/browser"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestASecretOutlivesAnotherFormsSuccess(t *testing.T) {
	s, tr := start(t), newTracker(t)
	s.admin.Submit("/servers", form("name", "tracker", "url", tr.listen(t))).OK()
	tab := s.open(t, harness.OwnerName, trackerPage+"/settings")
	const channelKey = `[action$="channel=api"] [name=api_key]`
	tab.Fill(settingsForm+"[name=api_key]", "shared-secret")
	tab.Press("Credentials for one channel")
	tab.Fill(`[action$="channel=workflow"] [name=api_key]`, "workflow-secret")
	tab.Next(func() { tab.Fill(channelKey, "api-secret\r") })
	assert.Contains(t, tab.Text("main"), "Stored.")
	assert.Equal(t, "the key that was stored", tab.Value(channelKey), "")
	assert.Lacks(t, tab.Text("main"), "give them again")

	tab.Next(func() { tab.Press("Save") })
	s.Operator().Get(trackerRoute).OK().Shows(`"has_api_key":true`)
	tab.Next(func() { tab.Click(`[action$="channel=workflow"] button:not([type])`) })
	s.admin.Page(trackerPage+"/settings").Shows("api API key", "workflow API key")
	assert.Lacks(t, browser.Evaluate[string](tab, `JSON.stringify(sessionStorage)`), "-secret")
}

func TestASecretThatADraftCannotHoldIsAskedForAgain(t *testing.T) {
	s, tr := start(t), newTracker(t)
	tab := s.open(t, harness.OwnerName, "/servers")
	tab.Fill("[name=name]", "tracker")
	tab.Fill("[name=url]", tr.listen(t)+"?api_key=url-secret")
	tab.Fill("[name=api_key]", "typed-secret")
	valid := func() bool {
		return browser.Evaluate[bool](tab, `document.querySelector("[name=api_key]").checkValidity()`)
	}
	for range 2 {
		tab.Reload()
		assert.Lacks(t, browser.Evaluate[string](tab, `JSON.stringify(sessionStorage)`), "-secret")
		assert.Equal(t, "the name", tab.Value("[name=name]"), "tracker")
		assert.Contains(t, tab.Text("main"), "give them again: URL, API key.")
		assert.Equal(t, "it can be sent with no key", valid(), false)
	}
	tab.Press("Discard")
	tab.Holds("[name=name]", "")
	assert.Equal(t, "it can be sent with no key", valid(), true)
}

func TestAKeyDoesNotFollowAServerThatHasMoved(t *testing.T) {
	s, tr := start(t), newTracker(t)
	address := tr.listen(t)
	s.admin.Submit("/servers", form("name", "tracker", "url", address)).OK()
	adminsForm := s.admin.Page(trackerPage+"/settings").Form("channel=api").With("api_key", "channel-secret")
	tab := s.open(t, ann, trackerPage)
	tab.Fill("[name=api_key]", "own-secret")
	s.Operator().Do(http.MethodPatch, trackerRoute, harness.Object{"url": address + "/moved"}).OK()

	tab.Next(func() { tab.Press("Store") })
	assert.Contains(t, tab.Text("main"), "may now be somewhere else")
	s.ann.Page(trackerPage).Shows("Your own key none")
	s.admin.SendForm(adminsForm).Want(409).Shows("may now be somewhere else")

	tab.Next(func() { tab.Press("Store") })
	s.ann.Page(trackerPage).Shows("Your own key API key")
}
