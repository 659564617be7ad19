package oauth

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestDisconnectHoldsOnTheNextRequest(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := in.Client().RegisterApp("Editor")
		for how, disconnect := range map[string]func(connectedApp){
			"page": func(a connectedApp) {
				person.Submit("/apps/"+a.ID+"/disconnect", nil).OK().Shows("Disconnected Editor")
			},
			"CLI": func(a connectedApp) { in.CLI("apps", "disconnect", a.Prefix).MustRun(t) },
		} {
			tokens := app.Connect(person, public)
			wantEverywhere(t, in, tokens.Access, http.StatusOK)
			listed := apps(in.Operator())[0]
			assert.Contains(t, tokens.Access, listed.Prefix)
			assert.Contains(t, in.CLI("apps", "list").MustRun(t), "Editor", ann, listed.Prefix, public)
			person.Page("/apps").Shows("Editor", "localhost", "mcp.tools.read").Lacks(tokens.Access)

			disconnect(listed)
			wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
			wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")
			assert.Equal(t, "the apps after the "+how, len(apps(in.Operator())), 0)
			assert.Equal(t, "the refusal", listTools(in.Client(), public, tokens.Access).Body, listTools(in.Client(), public, "unknown").Body)
			harness.Eventually(t, "the refusal is traced", func() bool {
				traces := in.Operator().Traces("status=refused")
				return len(traces) > 0 && traces[0].KeyPrefix == listed.Prefix && traces[0].Reason == "credential_revoked"
			})
		}
		person.Page("/apps").Shows("No app is connected", in.URL+public)
	})
}

func TestWhoSeesAndEndsAnApp(t *testing.T) {
	in, person := start(t, nil)
	viewer, admin := in.SignedIn("vic@example.test", "viewer"), in.SignedIn("adam@example.test", "admin")
	token := in.Client().RegisterApp("Ann's editor").Connect(person, public).Access
	in.Client().RegisterApp("Vic's editor").Connect(viewer, public)
	listed := apps(in.Operator())
	vics, anns := "/apps/"+listed[0].ID+"/disconnect", "/apps/"+listed[1].ID+"/disconnect"

	viewer.Page("/apps").Shows("Vic's editor").Lacks("Ann's editor", "Register a client")
	viewer.Submit(anns, nil).Want(http.StatusNotFound)
	in.Operator().CreateTenant("acme")
	assert.Equal(t, "another workspace's apps", len(apps(in.Operator().In("acme"))), 0)
	in.Operator().In("acme").Post("/v1/oauth"+anns, nil).Want(http.StatusNotFound)
	in.Client().As(in.Operator().CreateKey("adam@example.test", "operator.read").Secret).Post("/v1/oauth"+anns, nil).Want(http.StatusForbidden)

	// A grant is not listed with the API keys, and cannot be rotated into a long-lived key.
	if keys := in.Operator().Get("/v1/api-keys").OK().Body; strings.Contains(keys, listed[1].ID) {
		t.Errorf("a grant is listed as a key: %s", keys)
	}
	in.Operator().Post("/v1/api-keys/"+listed[1].ID+"/rotate", nil).Want(http.StatusNotFound)
	wantEverywhere(t, in, token, http.StatusOK)

	viewer.Submit(vics, nil).OK()
	admin.Page("/apps").Shows("Ann's editor", ann).Lacks("Vic's editor")
	admin.Submit(anns, nil).OK()
	wantEverywhere(t, in, token, http.StatusUnauthorized)
}

func TestATokenIsItsOwnerAndNoMore(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		operator, app := in.Operator(), in.Client().RegisterApp("Editor")
		in.SignedIn("bob@example.test", "member")
		for _, user := range []string{ann, "bob@example.test"} {
			operator.PutDocument("default", harness.Document{Path: user + ".md", Content: "My salary.", UserID: user})
		}
		tokens, pending := app.Connect(person, public, "mcp.tools.write"), app.Begin(nil)
		code := pending.Allow(person)
		hits := in.Client().As(tokens.Access).MCP(harness.Era2026).Call("memory_search", harness.Object{"query": "salary"}).Hits()
		if len(hits) != 1 || hits[0].Path != ann+".md" {
			t.Errorf("found %+v, want only the owner's note", hits)
		}

		mayDraft := func() bool {
			return strings.Contains(listTools(in.Client(), public, tokens.Access).OK().Body, `"update_draft"`)
		}
		assert.Equal(t, "a member's right to draft", mayDraft(), true)
		operator.Do(http.MethodPatch, "/v1/members/"+ann, harness.Object{"role": "viewer"}).OK()
		assert.Equal(t, "a viewer's right to draft", mayDraft(), false)

		var removal struct{ Ended map[string]int }
		operator.Do(http.MethodDelete, "/v1/members/"+ann+"?dry_run=true", nil).OK().Decode(&removal)
		assert.Equal(t, "the apps that would end", removal.Ended["connected_apps"], 2)
		assert.Equal(t, "the keys that would end", removal.Ended["api_keys"], 0)
		wantEverywhere(t, in, tokens.Access, http.StatusOK)

		// Adding a removed member again does not restore their tokens.
		operator.Do(http.MethodDelete, "/v1/members/"+ann, nil).OK()
		wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
		operator.CreateKey(ann, "mcp.tools.read")
		wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
		wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")
		wantError(t, pending.Exchange(code, nil), "invalid_grant")
	})
}
