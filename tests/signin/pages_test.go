package signin

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

var ownPages = []string{"/", "/keys", "/members", "/audit", "/account"}

func TestRolesApplyAsInTheAPI(t *testing.T) {
	in := start(t, runtimeOnly)
	in.Owner()
	for role, may := range map[string]struct{ makeKeys, administer, makeOwners bool }{
		"viewer": {}, "member": {true, false, false}, "admin": {true, true, false}, "owner": {true, true, true},
	} {
		t.Run(role, func(t *testing.T) {
			visitor := in.SignedIn("a-"+role, role)
			visitor.Client = visitor.For(t)
			colleague := "colleague-of-" + role
			theirs := in.Operator().CreateKey(colleague, "mcp.tools.read")
			allowedIf := func(allowed bool, page *harness.Response) {
				t.Helper()
				if allowed != (page.Status == http.StatusOK) || !allowed && page.Status != http.StatusForbidden && page.Status != http.StatusNotFound {
					t.Errorf("%s answers %d, and allowed is %t", page.Path, page.Status, allowed)
				}
			}
			shownIf := func(shown bool, page *harness.Response, texts ...string) {
				t.Helper()
				if shown {
					page.OK().Shows(texts...)
				} else {
					page.OK().Lacks(texts...)
				}
			}
			shownIf(may.makeKeys, visitor.Page("/keys"), "Create the key")
			shownIf(may.administer, visitor.Page("/keys"), theirs.Prefix, "operator.admin", "Audit log")
			shownIf(may.administer, visitor.Page("/members").Shows(colleague), "Invite a person", "Remove…", "keys only")
			shownIf(may.makeKeys, visitor.Page("/"), "update_draft")

			allowedIf(may.makeKeys, visitor.Submit("/keys", form("name", "mine", "scopes", "mcp.tools.read")))
			allowedIf(may.administer, visitor.Submit("/keys", form("name", "mine", "scopes", "operator.admin")))
			allowedIf(false, visitor.Submit("/keys", form("name", "theirs", "scopes", "mcp.tools.read", "owner_id", colleague)))
			allowedIf(false, visitor.Submit("/keys/"+theirs.ID+"/rotate", nil))
			allowedIf(may.administer, visitor.Submit("/keys/"+theirs.ID+"/revoke", nil))
			allowedIf(may.administer, visitor.Page("/audit"))
			allowedIf(may.administer, visitor.Submit("/members/invite", form("user_id", colleague)))
			allowedIf(may.administer, visitor.Submit("/members/service", form("service", "ci-"+role, "role", "member")))
			allowedIf(may.administer, visitor.Submit("/members/role", form("member", colleague, "role", "admin")))
			allowedIf(may.makeOwners, visitor.Submit("/members/role", form("member", colleague, "role", "owner")))
			allowedIf(may.makeOwners, visitor.Submit("/members/reset", form("member", harness.OwnerName)))
			allowedIf(may.administer, visitor.Submit("/members/remove", form("member", colleague, "confirmed", "1")))
		})
	}
}

func TestAnotherWorkspaceLooksMissing(t *testing.T) {
	in := start(t, runtimeOnly)
	owner := in.Owner()
	other := in.Operator().CreateTenant("other")
	key := in.Operator().In("other").CreateKey(bob, "mcp.tools.read")
	for _, path := range ownPages {
		want := owner.Visit("/app/w/absent" + path).Want(http.StatusNotFound).Text()
		for _, name := range []string{other.Slug, other.ID} {
			if got := owner.Visit("/app/w/" + name + path).Want(http.StatusNotFound).Text(); got != want {
				t.Errorf("%s of another workspace shows %q, and of none %q", path, got, want)
			}
		}
		owner.Page(path).OK().Lacks(bob, key.Prefix)
	}
	owner.Submit("/keys/"+key.ID+"/revoke", nil).Want(http.StatusNotFound)
}

func TestAKeyIsShownOnceAndCanBeRotatedAndRevoked(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		member := in.SignedIn(ann, "member")
		wantStatus := func(secret string, status int) {
			t.Helper()
			in.Client().As(secret).Post("/mcp/server", `{"jsonrpc":"2.0","id":1,"method":"ping"}`).Want(status)
		}
		member.Page("/keys").Shows("No keys yet")
		refused := member.Submit("/keys", form("name", "my laptop")).Want(http.StatusBadRequest).Shows("at least one scope")
		find(t, regexp.MustCompile(`value="my laptop"`), refused.Body)

		first := find(t, keyPattern, member.Submit("/keys", form("name", "laptop", "scopes", "mcp.tools.read", "expires_in", "2592000")).OK().Text())
		wantStatus(first, http.StatusOK)
		key := find(t, regexp.MustCompile(`/keys/[0-9a-f-]{36}`), member.Page("/keys").Lacks(first, "never</span>").Body)
		second := find(t, keyPattern, member.Submit(key+"/rotate", nil).OK().Text())
		wantStatus(first, http.StatusUnauthorized)
		wantStatus(second, http.StatusOK)
		member.Submit(key+"/revoke", nil).OK().Shows("Revoked laptop")
		wantStatus(second, http.StatusUnauthorized)
	})
}

func TestRemovingAMemberFirstShowsWhatEnds(t *testing.T) {
	in := start(t, runtimeOnly)
	owner, member := in.Owner(), in.SignedIn(bob, "member")
	in.Operator().CreateKey(bob, "mcp.tools.read")
	in.Operator().PutDocument("default", harness.Document{Path: "diary.md", Content: "private", UserID: bob})

	owner.Submit("/members/remove", form("member", bob)).OK().Shows("api keys (1)", "logins (1)", "memory documents (1)").Lacks("diary")
	wantReach(t, member, "default")
	owner.Submit("/members/remove", form("member", bob, "confirmed", "1", "delete_data", "1")).OK().Shows("Removed " + bob)
	wantSignedOut(t, member)
	in.Operator().Get(harness.DocumentPath("default", "diary.md") + "?user_id=" + bob).Want(http.StatusNotFound)
	owner.Submit("/members/remove", form("member", harness.OwnerName, "confirmed", "1")).Want(http.StatusConflict).Shows("last owner")
}

func TestFormsFromOtherSitesDoNothing(t *testing.T) {
	in := start(t, harness.Options{Env: harness.Env{"GOCLAW_ALLOWED_ORIGINS": "https://allowed.example.test"}})
	owner := in.Owner()
	for _, header := range [][2]string{
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Origin", "https://other.example.test"}, {"Origin", "https://allowed.example.test"}, {"Origin", "null"},
	} {
		forged := owner
		forged.Client = owner.With(header[0], header[1])
		forged.Submit("/members/invite", form("user_id", eve)).Want(http.StatusForbidden).Shows("another site")
		forged.SignIn(harness.OwnerName, harness.Password).Want(http.StatusForbidden)
		forged.PostForm("/app/sign-out", nil).Want(http.StatusForbidden)
	}
	owner.Page("/members/invite?user_id=" + eve).Want(http.StatusNotFound)
	owner.Page("/members").OK().Shows(harness.OwnerName).Lacks(eve)

	owner.Client = owner.With("Origin", in.URL)
	owner.Submit("/members/invite", form("user_id", eve)).OK()
}

func TestEveryPageHasAStrictPolicy(t *testing.T) {
	in := start(t, runtimeOnly)
	owner := in.Owner()
	pages := []*harness.Response{in.Visitor().Visit("/mcp"), in.Visitor().Visit("/app/sign-in"), owner.Visit("/app/nothing")}
	for _, path := range ownPages {
		pages = append(pages, owner.Page(path))
	}
	strict := regexp.MustCompile(`^default-src 'none'; base-uri 'none'; frame-ancestors 'none'; img-src data:; connect-src 'self'; ` +
		`style-src 'sha256-\S+'; script-src 'sha256-\S+'; form-action 'self'$`)
	for _, page := range pages {
		find(t, strict, page.Header.Get("Content-Security-Policy"))
		if page.Header.Get("Cache-Control") != "no-store" || page.Header.Get("Referrer-Policy") != "same-origin" {
			t.Errorf("%s has the headers %v", page.Path, page.Header)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const hostile = `"'><img src=x onerror=alert(1)></script>{{.}}`
	in := start(t, runtimeOnly)
	in.Operator().Post("/v1/tenants", harness.Object{"slug": "other", "name": hostile}).OK()
	link := in.Operator().In("other").Invite(hostile, "owner")
	owner := in.Visitor()
	owner.Base = "/app/w/other"
	pages := []*harness.Response{
		owner.Visit(link), owner.UseLink(link, harness.Password),
		owner.Submit("/keys", form("name", hostile, "scopes", "mcp.tools.read")),
		owner.Submit("/keys", form("name", hostile, "scopes", hostile)),
		owner.Submit("/members/invite", form("user_id", hostile+"2")),
		owner.Submit("/members/remove", form("member", hostile+"2")),
		owner.Submit("/members/role", form("member", hostile+"2", "role", "viewer")),
	}
	for _, path := range ownPages {
		pages = append(pages, owner.Page(path))
	}
	for _, page := range pages {
		page.Shows(hostile)
	}
	for _, page := range append(pages, in.Visitor().PostForm("/app/sign-in", form("user_id", hostile, "next", hostile))) {
		if strings.Contains(page.Body, "<img") || strings.Count(page.Body, "</script>") != 1 {
			t.Errorf("%s holds the text as markup", page.Path)
		}
	}
}

func TestAFormThatIsNotTextOrIsTooLargeIsRefused(t *testing.T) {
	onBothDatabases(t, func(_ *testing.T, in *harness.Instance) {
		owner := in.Owner()
		owner.Submit("/keys", form("name", "a\x00b", "scopes", "mcp.tools.read")).Want(http.StatusBadRequest)
		owner.Page("/keys?cursor=%ff").Want(http.StatusBadRequest)
		in.Visitor().Visit("/app/join?code=%00").Want(http.StatusBadRequest)
		in.Visitor().SignIn(ann, strings.Repeat("x", 70<<10)).Want(http.StatusRequestEntityTooLarge)
	})
}

func TestTheMCPPageShowsEachRouteAndItsFlag(t *testing.T) {
	in := start(t, harness.Options{Env: harness.Env{"GOCLAW_MCP_PUBLIC_ENABLED": "0", "GOCLAW_MCP_WORKSPACE_ENABLED": "1"}})
	owner := in.Owner()
	everyone := []string{
		"Public MCP is off", in.URL + "/mcp/server", "/mcp/server off GOCLAW_MCP_PUBLIC_ENABLED=1", "/mcp/workspace on GOCLAW_MCP_WORKSPACE_ENABLED=0",
		"off GOCLAW_MCP_PUBLIC_OAUTH_ENABLED=1", "Claude Code", "DEWEE_GATEWAY_CONSOLE=off",
	}
	members := []string{harness.OwnerName, "skill_search", "GOCLAW_MCP_WORKSPACE_CONFIG_WRITE=1"}
	owner.Visit("/mcp").OK().Shows(everyone...).Shows(members...)
	in.Visitor().Visit("/mcp").OK().Shows(everyone...).Lacks(members...)

	in.Restart(harness.Env{"DEWEE_GATEWAY_CONSOLE": "off"})
	owner.Page("/keys").Want(http.StatusNotFound)
	for _, visitor := range []harness.Visitor{owner, in.Visitor()} {
		if page := visitor.Visit("/mcp").OK().Shows(everyone...); strings.Contains(page.Body, `="/app/`) {
			t.Errorf("the page links to the console: %s", page.Text())
		}
	}
}
