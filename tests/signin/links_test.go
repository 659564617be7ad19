package signin

import (
	"net/http"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAnInvitationWorksOnce(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		admin := in.SignedIn(ann, "admin")
		replaced := linkOn(t, admin.Submit("/members/invite", form("user_id", "Bob@Example.test", "role", "viewer")))
		link := linkOn(t, admin.Submit("/members/invite", form("user_id", bob)))
		admin.Page("/members").Shows("invited").Lacks(codeOf(link))
		admin.Submit("/members/invite", form("user_id", bob, "role", "admin")).Want(http.StatusConflict)

		guest := in.Visitor()
		guest.Visit(replaced).Want(http.StatusNotFound)
		guest.Visit(link).OK().Shows(bob, "viewer")
		guest.UseLink(strings.Replace(link, "/join", "/reset", 1), harness.Password).Want(http.StatusNotFound)
		guest.UseLink(link, "short").Want(http.StatusBadRequest)
		guest.UseLink(link, harness.Password).OK().Shows("Welcome to Default", "viewer")

		in.Visitor().UseLink(link, otherPassword).Want(http.StatusNotFound)
		admin.Submit("/members/invite", form("user_id", bob)).Want(http.StatusConflict).Shows("reset link")
		admin.Page("/audit").Shows("login.invite", "login.join").Lacks(codeOf(link))
	})
}

func TestWhoMayMakeALink(t *testing.T) {
	in := start(t, runtimeOnly)
	operator := in.Operator()
	in.Owner()
	in.SignedIn(bob, "member")
	operator.Post("/v1/members", harness.Object{"user_id": "ci", "kind": "service"}).OK()
	operator.Post("/v1/members", harness.Object{"user_id": "absent-owner", "role": "owner"}).OK()
	admin := operator.As(operator.CreateKey(ann, "operator.admin").Secret)
	member := operator.As(operator.CreateKey(bob, "operator.write").Secret)
	operator.CreateTenant("other")

	invite := func(api harness.Client, body harness.Object) int { return api.Post("/v1/invitations", body).Status }
	reset := func(api harness.Client, user string) int {
		return api.Post("/v1/members/"+user+"/reset-link", nil).Status
	}
	for name, test := range map[string]struct{ got, want int }{
		"a member invites":                     {invite(member, harness.Object{"user_id": eve}), 403},
		"a member resets their own":            {reset(member, bob), 403},
		"an admin invites an admin":            {invite(admin, harness.Object{"user_id": eve, "role": "admin"}), 201},
		"an admin invites a new owner":         {invite(admin, harness.Object{"user_id": "new", "role": "owner"}), 403},
		"an admin invites a present owner":     {invite(admin, harness.Object{"user_id": "absent-owner"}), 403},
		"an admin invites a service":           {invite(admin, harness.Object{"user_id": "ci"}), 400},
		"an admin resets a member":             {reset(admin, bob), 201},
		"an admin resets an owner":             {reset(admin, harness.OwnerName), 403},
		"an admin resets one with no password": {reset(admin, ann), 409},
		"the operator resets an owner":         {reset(operator, harness.OwnerName), 201},
		"a reset in another workspace":         {reset(operator.In("other"), bob), 404},
	} {
		if test.got != test.want {
			t.Errorf("%s: %d, want %d", name, test.got, test.want)
		}
	}
}

func TestALinkWorksOnlyWhileItsMakerCouldMakeIt(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		operator, admin := in.Operator(), in.SignedIn(ann, "admin")
		invite := func(user string) string { return linkOn(t, admin.Submit("/members/invite", form("user_id", user))) }
		use := func(link string) *harness.Response { return in.Visitor().UseLink(link, harness.Password) }

		promoted := invite("promoted")
		setRole(operator, "promoted", "owner")
		use(promoted).Want(http.StatusForbidden)

		removed := invite("removed")
		remove(operator, "removed")
		operator.Post("/v1/members", harness.Object{"user_id": "removed"}).OK()
		use(removed).Want(http.StatusNotFound)

		key := operator.CreateKey(ann, "operator.admin")
		byKey := operator.As(key.Secret).Invite(bob, "member")
		operator.Revoke(key)
		use(byKey).Want(http.StatusNotFound)

		kept := invite("accomplice")
		setRole(operator, ann, "member")
		use(kept).Want(http.StatusForbidden)
		remove(operator, ann)
		use(kept).Want(http.StatusNotFound)
	})
}

func TestAnAdminCannotInviteTheirWayToPersonalNotes(t *testing.T) {
	onBothDatabases(t, func(_ *testing.T, in *harness.Instance) {
		operator, admin := in.Operator(), in.SignedIn(ann, "admin")
		operator.CreateKey(bob, "mcp.tools.read")
		operator.PutDocument("default", harness.Document{Path: "diary.md", Content: "private", UserID: bob})
		admin.Submit("/members/invite", form("user_id", bob)).Want(http.StatusForbidden).Shows("personal data")
		remove(operator, bob)
		admin.Submit("/members/invite", form("user_id", bob)).Want(http.StatusForbidden)
		in.SignedIn(bob, "viewer")
		operator.Get(harness.DocumentPath("default", "diary.md") + "?user_id=" + bob).OK()
	})
}

func TestAnAdminCannotInviteSomeoneWhoWouldNotNotice(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		operator, admin := in.Operator(), in.SignedIn(ann, "admin")
		early := linkOn(t, admin.Submit("/members/invite", form("user_id", bob)))
		key := operator.CreateKey(bob, "workspace.memory")
		admin.Submit("/members/invite", form("user_id", bob)).Want(http.StatusForbidden).Shows("uses a key")
		in.Visitor().UseLink(early, otherPassword).Want(http.StatusForbidden)
		operator.Revoke(key)
		in.Visitor().UseLink(early, otherPassword).OK()
	})
}

func TestAnAdminCannotResetTheirWayToPersonalData(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		operator, admin := in.Operator(), in.SignedIn(ann, "admin")
		operator.Post(harness.ServersPath, harness.Object{"name": "wiki", "transport": "streamable-http", "url": "https://wiki.example.test/mcp", "enabled": false}).OK()
		for user, store := range map[string]func(user string){
			"noter": func(user string) {
				operator.PutDocument("default", harness.Document{Path: "diary.md", Content: "private", UserID: user})
			},
			"connector": func(user string) {
				operator.Do(http.MethodPut, harness.ServersPath+"/wiki/user-credentials?user_id="+user, harness.Object{"api_key": "theirs"}).OK()
			},
			"reader": func(user string) { // the trace of their read still names a note that is gone
				operator.PutDocument("default", harness.Document{Path: "job-hunt.md", Content: "private", UserID: user})
				operator.As(operator.CreateKey(user, "mcp.tools.read").Secret).MCP(harness.Era2026).Call("memory_get", harness.Object{"path": "job-hunt.md"})
				operator.AwaitTraces("status=completed", 1)
				operator.Do(http.MethodDelete, harness.DocumentPath("default", "job-hunt.md")+"?user_id="+user, nil).OK()
			},
		} {
			in.SignedIn(user, "member")
			early := linkOn(t, admin.Submit("/members/reset", form("member", user)))
			store(user)
			admin.Submit("/members/reset", form("member", user)).Want(http.StatusForbidden).Shows("personal data", "gateway token")
			in.Visitor().UseLink(early, otherPassword).Want(http.StatusForbidden)
			in.Visitor().UseLink(resetLink(t, operator, user), otherPassword).OK()
		}
	})
}

func TestWhoeverHeldALoginBeforeAResetKeepsNoWayIn(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, harness.Options{Layout: harness.Serve, Env: harness.OAuthOn()}, func(t *testing.T, in *harness.Instance) {
		operator, before := in.Operator(), in.SignedIn(bob, "member")
		operator.CreateTenant("other")
		before.PostForm("/app/join", form("code", codeOf(operator.In("other").Invite(bob, "member")), "as", "signed-in")).OK()
		bystander := operator.CreateKey(eve, "mcp.tools.read").Secret
		theirs := []string{
			find(t, keyPattern, before.Submit("/keys", form("name", "kept", "scopes", "mcp.tools.read")).Text()),
			operator.In("other").CreateKey(bob, "mcp.tools.read").Secret,
			in.Client().RegisterApp("Editor").Connect(before, "/mcp/server").Access,
		}
		want := func(status int, tokens ...string) {
			t.Helper()
			for _, token := range tokens {
				operator.As(token).MCP(harness.Era2026).Do("tools/list", nil).Want(status)
			}
		}
		link := resetLink(t, operator, bob)
		want(http.StatusOK, theirs...)
		in.Visitor().UseLink(link, otherPassword).OK()
		want(http.StatusUnauthorized, theirs...)
		want(http.StatusOK, bystander)
	})
}

func TestAResetLinkReplacesThePasswordAndEndsEverySession(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		admin, member := in.SignedIn(ann, "admin"), in.SignedIn(bob, "member")
		link := linkOn(t, admin.Submit("/members/reset", form("member", bob)))
		wantReach(t, member, "default")

		in.Visitor().Visit(link).OK().Shows(bob)
		in.Visitor().UseLink(link, otherPassword).OK().Shows(bob)
		wantSignedOut(t, member)
		in.Visitor().UseLink(link, harness.Password).Want(http.StatusNotFound)
		in.Visitor().SignIn(bob, harness.Password).Want(http.StatusUnauthorized)
		in.Visitor().SignIn(bob, otherPassword).OK()
	})
}

func TestNoAdminResetsALoginThatReachesAnotherWorkspace(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		owner, member := in.Owner(), in.SignedIn(bob, "member")
		early := linkOn(t, owner.Submit("/members/reset", form("member", bob)))

		in.Operator().CreateTenant("other")
		invitation := in.Operator().In("other").Invite(bob, "admin")
		wantReach(t, member, "default") // an invitation alone gives no access
		accept := form("code", codeOf(invitation), "as", "signed-in")
		owner.PostForm("/app/join", accept).Want(http.StatusForbidden)
		in.Visitor().PostForm("/app/join", accept).Want(http.StatusForbidden)
		member.Visit(invitation).OK().Lacks("Choose a password")
		wantAt(t, member.PostForm("/app/join", accept).OK(), "/app/w/other/")
		wantReach(t, member, "default", "other")

		owner.Submit("/members/reset", form("member", bob)).Want(http.StatusForbidden).Shows("another workspace")
		in.Visitor().UseLink(early, otherPassword).Want(http.StatusForbidden)

		// Removing and inviting them again gives a new login, which reaches only this workspace.
		remove(in.Operator(), bob)
		again := in.Visitor()
		again.UseLink(linkOn(t, owner.Submit("/members/invite", form("user_id", bob))), otherPassword).OK()
		wantReach(t, again, "default")
		wantReach(t, member, "other")
	})
}

func TestTakingANameInOneWorkspaceGainsNothingInAnother(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		in.Operator().CreateTenant("other")
		squatter := in.Visitor()
		squatter.UseLink(in.Operator().Invite(bob, "member"), otherPassword).OK()
		in.SignedInTo("other", bob, "admin")

		wantReach(t, squatter, "default")
		squatter.SignIn(bob, otherPassword).OK()
		wantReach(t, squatter, "default")
		genuine := in.Visitor()
		genuine.SignIn(bob, harness.Password).OK()
		wantReach(t, genuine, "other")
	})
}

func TestTwoInvitationsWithOnePasswordBecomeOneLogin(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		in.Operator().CreateTenant("other")
		in.SignedIn(bob, "viewer")
		in.SignedInTo("other", bob, "admin")
		both := in.Visitor()
		both.SignIn(bob, harness.Password).OK()
		wantReach(t, both, "default", "other")

		// The member has a different role in each workspace, and /mcp opens the workspace that was used last.
		both.Visit("/app/w/default/audit").Want(http.StatusForbidden)
		both.Visit("/app/w/other/audit").OK().Shows("Default")
		both.Visit("/mcp").Shows("Audit log")
		wantAt(t, both.Visit("/app/keys"), "/app/w/other/keys")

		both.UseLink(resetLink(t, in.Operator(), bob), otherPassword).OK()
		wantReach(t, both, "default", "other")
	})
}

func TestTheCLIPrintsLinks(t *testing.T) {
	in := start(t, harness.Options{})
	link := strings.TrimSpace(in.CLI("members", "invite", ann, "--role", "admin").MustRun(t))
	in.Visitor().UseLink(link, harness.Password).OK().Shows("admin")
	link = strings.TrimSpace(in.CLI("members", "reset-link", ann).MustRun(t))
	in.Visitor().UseLink(link, otherPassword).OK()
	find(t, linkPattern, in.CLI("members", "invite", bob, "--json").MustRun(t))
}
