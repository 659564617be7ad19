package signin

import (
	"net/http"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestEndingSessionsEndsThoseOfEachOfThePersonsLogins(t *testing.T) {
	t.Parallel()
	p := startProvider(t)
	harness.OnBothDatabases(t, harness.Options{Layout: harness.Serve, Env: p.settings()}, func(t *testing.T, in *harness.Instance) {
		p.signIn(t, in.SignedIn(kim, "member"), verified(kim)).OK()
		colleague := in.SignedIn(bob, "member")
		for name, end := range map[string]func(byPassword, byProvider *harness.Visitor) (kept *harness.Visitor){
			"signing out elsewhere, by password": func(byPassword, _ *harness.Visitor) *harness.Visitor {
				byPassword.Submit("/account/sign-out-elsewhere", nil).OK()
				return byPassword
			},
			"signing out elsewhere, by the provider": func(_, byProvider *harness.Visitor) *harness.Visitor {
				byProvider.Submit("/account/sign-out-elsewhere", nil).OK()
				return byProvider
			},
			"changing the password": func(byPassword, _ *harness.Visitor) *harness.Visitor {
				byPassword.Submit("/account/password", form("current", harness.Password, "password", harness.Password)).OK()
				return byPassword
			},
			"a reset": func(_, _ *harness.Visitor) *harness.Visitor {
				holder := in.Visitor()
				holder.UseLink(resetLink(t, in.Operator(), kim), harness.Password).OK()
				return &holder
			},
		} {
			byPassword, byProvider := in.Visitor(), in.Visitor()
			byPassword.SignIn(kim, harness.Password).OK()
			p.signIn(t, byProvider, verified(kim)).OK()
			kept := end(&byPassword, &byProvider)
			for _, visitor := range []*harness.Visitor{&byPassword, &byProvider, kept} {
				assert.Equal(t, "being signed in after "+name, visitor.Get(visitor.Base+"/account").Status == http.StatusOK, visitor == kept)
			}
		}
		wantReach(t, colleague, "default")
	})
}

func TestOnePersonsPasswordsInTwoWorkspacesAreTiedByTheProvider(t *testing.T) {
	in, p := startWithProvider(t)
	in.Operator().CreateTenant("other")
	there := in.Visitor()
	there.UseLink(in.Operator().In("other").Invite(kim, "member"), otherPassword).OK()
	here := in.SignedIn(kim, "member")
	for password, visitor := range map[string]harness.Visitor{harness.Password: here, otherPassword: there} {
		p.signIn(t, visitor, verified(kim)).OK()
		visitor.SignIn(kim, password).OK()
	}
	here.Submit("/account/sign-out-elsewhere", nil).OK()
	wantSignedOut(t, there)
}

func TestTakingANameInOneWorkspaceSignsNobodyOutOfAnother(t *testing.T) {
	in, p := startWithProvider(t)
	in.Operator().CreateTenant("other")
	admin, squatter := in.SignedInTo("other", eve, "admin"), in.Visitor()
	squatter.Base = admin.Base
	squatter.UseLink(linkOn(t, admin.Submit("/members/invite", form("user_id", kim))), otherPassword).OK()
	byPassword, byProvider := in.Visitor(), in.SignedIn(kim, "member")
	p.signIn(t, byProvider, verified(kim)).OK()
	byPassword.SignIn(kim, harness.Password).OK()

	squatter.Submit("/account/sign-out-elsewhere", nil).OK()
	squatter.Submit("/account/password", form("current", otherPassword, "password", otherPassword)).OK()
	squatter.UseLink(linkOn(t, admin.Submit("/members/reset", form("member", kim))), otherPassword).OK()
	wantReach(t, byPassword, "default")
	wantReach(t, byProvider, "default")
}

func failToSignIn(in *harness.Instance, name string) {
	for range 10 {
		in.Visitor().SignIn(name, "not the password").Want(http.StatusUnauthorized)
	}
	in.Visitor().SignIn(name, harness.Password).Want(http.StatusTooManyRequests)
}

func TestANewPasswordWorksAfterTenWrongOnes(t *testing.T) {
	in := start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true})
	worksEverywhere := func(name string) {
		t.Helper()
		for _, runtime := range in.Runtimes {
			in.Client().At(runtime.URL).Visitor().SignIn(name, otherPassword).OK()
		}
	}
	in.SignedIn(ann, "member")
	failToSignIn(in, ann)
	in.Visitor().UseLink(resetLink(t, in.Operator(), ann), otherPassword).OK()
	worksEverywhere(ann)

	// A first password also works for someone who failed to sign in before they were invited.
	failToSignIn(in, bob)
	in.Visitor().UseLink(in.Operator().Invite(bob, "member"), otherPassword).OK()
	worksEverywhere(bob)
}

func TestResettingOneLoginOfANameBuysNoGuessesAtAnother(t *testing.T) {
	in := start(t, runtimeOnly)
	in.SignedIn(ann, "member")
	in.Operator().CreateTenant("other")
	other := in.Operator().In("other")
	in.Visitor().UseLink(other.Invite(ann, "member"), "a password soon forgotten").OK()
	failToSignIn(in, ann)

	in.Visitor().UseLink(resetLink(t, other, ann), otherPassword).OK()
	in.Visitor().SignIn(ann, harness.Password).Want(http.StatusTooManyRequests)
	visitor := in.Visitor()
	visitor.SignIn(ann, otherPassword).OK()
	wantReach(t, visitor, "other")
}
