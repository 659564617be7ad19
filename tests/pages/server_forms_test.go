package pages

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
	"github.com/dewee-mcp/dewee/tests/browser"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	trackerRoute = harness.ServersPath + "/tracker"
	settingsForm = `form[action$="/settings"] `
)

func TestAServersFormsInChromium(t *testing.T) {
	s, tr := start(t), newTracker(t)
	operator, address := s.Operator(), tr.listen(t)
	s.SignedIn("ada@example.test", "admin")
	operator.Post(harness.ServersPath, harness.Object{"name": "tracker", "url": address, "api_key": "shared-key"}).OK()
	operator.Post(trackerRoute+"/grants/agent", harness.Object{"agent_id": "default", "tool_deny": []string{"delete_*"}}).OK()
	inTab := func(name, page string, test func(*testing.T, *browser.Tab)) {
		t.Run(name, func(t *testing.T) { test(t, s.open(t, "ada@example.test", trackerPage+page)) })
	}

	inTab("an older tab cannot undo a change of settings", "/settings", func(t *testing.T, tab *browser.Tab) {
		tab.Holds("[name=timeout_sec]", "60")
		operator.Do(http.MethodPatch, trackerRoute, harness.Object{"enabled": false, "url": address + "/moved", "api_key": "shared-key"}).OK()
		defer operator.Do(http.MethodPatch, trackerRoute, harness.Object{"enabled": true})
		tab.Fill("[name=timeout_sec]", "7")
		tab.Press("Save")
		tab.Shows("changed meanwhile")
		tab.Holds(settingsForm+"[name=timeout_sec]", "7")
		operator.For(t).Get(trackerRoute).OK().Shows(`"enabled":false`, "/moved", `"has_api_key":true`, `"timeout_sec":60`)
	})

	inTab("a refused save keeps what was typed", "/settings", func(t *testing.T, tab *browser.Tab) {
		tab.Click(settingsForm + "[name=enabled]")
		tab.Fill(settingsForm+"[name=headers]", "X-Team blue")
		tab.Press("Save")
		tab.Shows("Name: value")
		assert.Equal(t, "Enabled is ticked", tab.Checked("[name=enabled]"), false)
		tab.Holds(settingsForm+"[name=headers]", "X-Team blue")
		tab.Fill(settingsForm+"[name=headers]", "X-Team: blue")
		tab.Press("Save")
		tab.Shows("Saved.")
		operator.For(t).Get(trackerRoute).OK().Shows(`"enabled":false`, "X-Team")
		operator.Do(http.MethodPatch, trackerRoute, harness.Object{"enabled": true})
	})

	inTab("a grant's form shows its lists", "/grants", func(t *testing.T, tab *browser.Tab) {
		tab.Holds("[name=deny]", "delete_*")
		tab.Screenshots("server-grants-listed")
		tab.Fill("[name=allow]", "list_*")
		tab.Press("Save")
		tab.Shows("Saved.")
		operator.For(t).Get(trackerRoute+"/grants").OK().Shows(`"tool_allow":["list_*"]`, `"tool_deny":["delete_*"]`)

		operator.Post(trackerRoute+"/grants/agent", harness.Object{"agent_id": "default", "tool_deny": []string{"delete_*", "purge_*"}})
		tab.Press("Save")
		tab.Shows("changed meanwhile")
		s.admin.Submit(trackerPage+"/grants?kind=agent", form("agent", "default")).Want(http.StatusConflict).Shows("has a grant already")
		operator.For(t).Get(trackerRoute + "/grants").OK().Shows(`"tool_deny":["delete_*","purge_*"]`)
	})

	inTab("granting a second time erases no denial", "/grants", func(t *testing.T, tab *browser.Tab) {
		operator.Post(trackerRoute+"/grants/user", harness.Object{"user_id": "ada@example.test", "tool_deny": []string{"erase_*"}}).OK()
		tab.Fill("[name=user_id]", "ada@example.test")
		for _, button := range []string{"Grant to the member", "Save the grant of ada@example.test"} {
			tab.Next(func() { tab.Press(button) })
			tab.Shows("stored is erase_*, and yours is nothing")
		}
		tab.Next(func() { tab.Press("Discard mine") })
		tab.Holds(`[aria-label="The grant of ada@example.test"] [name=deny]`, "erase_*")
		operator.For(t).Get(trackerRoute + "/grants").OK().Shows(`"tool_deny":["erase_*"]`)
	})

	inTab("adding a header keeps one's key", "", func(t *testing.T, tab *browser.Tab) {
		call := func() {
			s.Client().For(t).As(operator.CreateKey("ada@example.test", "operator.admin").Secret).CallExternal("tracker", "list_issues", nil)
		}
		tab.Fill("[name=api_key]", "own-key")
		tab.Press("Store")
		tab.Shows("Delete the stored API key")
		tab.Fill("[name=headers]", "X-Floor: 2")
		tab.Press("Store")
		tab.Shows("Delete the stored header X-Floor")
		tab.Screenshots("server-own-key")
		call()
		tr.wantHeader(t, "Authorization", "Bearer own-key")
		tr.wantHeader(t, "X-Floor", "2")

		tab.Click("[name=forget_key]")
		tab.Press("Store")
		tab.Await("lose the key", `selector => document.readyState === "complete" && !document.querySelector(selector)`, "[name=forget_key]")
		call()
		tr.wantHeader(t, "Authorization", "Bearer shared-key")
		tr.wantHeader(t, "X-Floor", "2")
	})
}

func TestThePagesSayWhichSignInsEnded(t *testing.T) {
	s, issuer := start(t), oauthtest.NewIssuer(t, oauthtest.Options{})
	address := issuer.Protect(t, newTracker(t)).URL
	s.admin.Submit("/servers", form("name", "tracker", "url", address)).OK()
	s.SignedIn("ada@example.test", "admin")
	tab := s.open(t, "ada@example.test", trackerPage)
	tab.Press("Connect")
	tab.Shows("Connected to tracker")

	tab.Go(s.URL + s.admin.Base + trackerPage + "/settings")
	tab.Click("summary")
	tab.Screenshots("server-settings-open")
	tab.Fill("[name=url]", address+"/moved")
	tab.Press("Save")
	tab.Shows("deleted and revoked at the issuer: ada@example.test at tracker")
	assert.Equal(t, "tokens revoked", issuer.Counts().Revocations, 2)
}
