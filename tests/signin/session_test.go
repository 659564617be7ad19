package signin

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestAWrongNameAndAWrongPasswordLookAlike(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		in.SignedIn(ann, "member")
		in.Operator().CreateKey(bob, "operator.read")
		want := in.Visitor().SignIn(ann, otherPassword).Want(http.StatusUnauthorized).Lacks(otherPassword).Text()
		for _, name := range []string{bob, eve, ""} {
			if got := in.Visitor().SignIn(name, harness.Password).Want(http.StatusUnauthorized).Text(); got != want {
				t.Errorf("%q is told %q, and a member %q", name, got, want)
			}
		}
		in.Visitor().SignIn(" ANN@example.test ", harness.Password).OK().Shows(ann)
	})
}

func TestAPasswordIsTheSameHoweverItsAccentsAreTyped(t *testing.T) {
	in := start(t, runtimeOnly)
	in.Visitor().UseLink(in.Operator().Invite(ann, "member"), "cr\u00e8me br\u00fbl\u00e9e 42").OK()
	in.Visitor().SignIn(ann, "cre\u0300me bru\u0302le\u0301e 42").OK()
}

func TestSigningInReturnsToThePageAskedForAndNoOtherSite(t *testing.T) {
	in := start(t, runtimeOnly)
	in.SignedIn(ann, "member")
	signIn := func(next string) *harness.Response {
		return in.Visitor().PostForm("/app/sign-in", form("user_id", ann, "password", harness.Password, "next", next))
	}
	const asked = "/app/w/default/keys?cursor=a%26b"
	at, _ := url.Parse(in.Visitor().Visit(asked).OK().Path)
	wantAt(t, signIn(at.Query().Get("next")).OK(), asked)
	wantAt(t, signIn("/app/members").OK(), "/app/w/default/members")

	for _, next := range []string{"https://other.test/", "//other.test/", `/\other.test`, "/\t/other.test", "javascript:alert(1)"} {
		wantAt(t, signIn(next).OK(), "/app/w/default/")
	}
}

func TestASessionFollowsTheDatabaseOnEveryReplica(t *testing.T) {
	in := start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true})
	admin := in.SignedIn(ann, "admin")
	onEach := func(path string, status int) {
		t.Helper()
		for _, runtime := range in.Runtimes {
			admin.At(runtime.URL).Get(admin.Base + path).Want(status)
		}
	}
	onEach("/audit", http.StatusOK)
	setRole(in.Operator(), ann, "viewer")
	onEach("/audit", http.StatusForbidden)
	onEach("/keys", http.StatusOK)
	remove(in.Operator(), ann)
	onEach("/keys", http.StatusSeeOther)

	// The same user id, added again, is not joined to the old login.
	in.Operator().Post("/v1/members", harness.Object{"user_id": ann}).OK()
	onEach("/keys", http.StatusSeeOther)
	in.Visitor().SignIn(ann, harness.Password).Want(http.StatusUnauthorized)
}

// sessionCookie signs in, and returns the cookie that holds the session.
func sessionCookie(t *testing.T, in *harness.Instance, user string) *http.Cookie {
	t.Helper()
	answer := in.Client().With("Content-Type", "application/x-www-form-urlencoded").
		Post("/app/sign-in", form("user_id", user, "password", harness.Password).Encode()).Want(http.StatusSeeOther)
	cookie, err := http.ParseSetCookie(answer.Header.Get("Set-Cookie"))
	if err != nil {
		t.Fatal(err)
	}
	return cookie
}

func TestASessionOpensOnlyTheDashboardAndEndsOnSignOut(t *testing.T) {
	in := start(t, runtimeOnly)
	in.SignedIn(ann, "admin")
	cookie := sessionCookie(t, in, ann)
	copied := in.Client().With("Cookie", cookie.Name+"="+cookie.Value)
	copied.Get("/app/w/default/keys").OK()
	for _, client := range []harness.Client{copied, in.Client().As(cookie.Value)} {
		client.Get("/v1/members").Want(http.StatusUnauthorized)
		client.Post("/mcp/server", "{}").Want(http.StatusUnauthorized)
	}
	in.Operator().Get("/app/w/default/keys").Want(http.StatusSeeOther)

	copied.Get("/app/sign-out").Want(http.StatusNotFound)
	copied.Post("/app/sign-out", nil).Want(http.StatusSeeOther)
	copied.Get("/app/w/default/keys").Want(http.StatusSeeOther)
}

func TestALoginKeepsItsNewestSessions(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		oldest, next, colleague := in.SignedIn(ann, "member"), in.Visitor(), in.SignedIn(bob, "member")
		next.SignIn(ann, harness.Password).OK()
		for range 31 {
			in.Visitor().SignIn(ann, harness.Password).OK()
		}
		wantSignedOut(t, oldest)
		wantReach(t, next, "default")
		wantReach(t, colleague, "default")
	})
}

func TestOverHTTPSTheCookieIsBoundToTheHost(t *testing.T) {
	in := start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_PUBLIC_URL": "https://mcp.example.test"}})
	in.Visitor().UseLink(in.Operator().Invite(ann, "member"), harness.Password)
	if cookie := sessionCookie(t, in, ann); !strings.HasPrefix(cookie.Name, "__Host-") || !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %s", cookie)
	}
}

func TestChangingAPasswordEndsOtherSessionsAndResetLinks(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		here, elsewhere := in.SignedIn(ann, "viewer"), in.Visitor()
		elsewhere.SignIn(ann, harness.Password).OK()
		here.Submit("/account/sign-out-elsewhere", nil).OK()
		wantSignedOut(t, elsewhere)

		elsewhere.SignIn(ann, harness.Password).OK()
		link := resetLink(t, in.Operator(), ann)
		here.Submit("/account/password", form("current", "not it", "password", otherPassword)).Want(http.StatusBadRequest).Shows("current password is wrong")
		here.Submit("/account/password", form("current", harness.Password, "password", ann)).Want(http.StatusBadRequest)
		here.Submit("/account/password", form("current", harness.Password, "password", otherPassword)).OK().Shows("Your password is changed")
		here.Page("/account").OK().Lacks("Your password is changed")

		wantSignedOut(t, elsewhere)
		in.Visitor().Visit(link).Want(http.StatusNotFound)
		in.Visitor().SignIn(ann, harness.Password).Want(http.StatusUnauthorized)
		in.Visitor().SignIn(ann, otherPassword).OK()
	})
}

func TestAttemptsAreLimitedWithoutLockingAnyoneOut(t *testing.T) {
	onBothDatabases(t, func(_ *testing.T, in *harness.Instance) {
		in.SignedIn(ann, "member")
		in.SignedIn(bob, "member")
		from := func(address string) harness.Visitor { return in.Client().With("X-Forwarded-For", address).Visitor() }
		for i := range 10 {
			from(fmt.Sprintf("2001:db8::%d", i)).SignIn(ann, otherPassword).Want(http.StatusUnauthorized)
		}
		from("2001:db8::99").SignIn(ann, harness.Password).Want(http.StatusTooManyRequests).Shows("try again in")
		from("2001:db8::99").SignIn(bob, harness.Password).OK()
		for range 11 {
			from("192.0.2.1").SignIn(ann, harness.Password).OK()
		}
	})
}

func TestHoldingOneLoginOfANameBuysNoGuessesAtAnother(t *testing.T) {
	in := start(t, runtimeOnly)
	in.SignedIn(ann, "member")
	in.Operator().CreateTenant("other")
	in.Visitor().UseLink(in.Operator().In("other").Invite(ann, "member"), otherPassword).OK()
	for range 10 {
		in.Visitor().SignIn(ann, otherPassword).OK()
	}
	in.Visitor().SignIn(ann, otherPassword).Want(http.StatusTooManyRequests)
}

func TestNoSecretIsStoredOrLogged(t *testing.T) {
	in := start(t, runtimeOnly)
	in.SignedIn(ann, "member")
	in.Visitor().SignIn(otherPassword, "typed into the wrong field").Want(http.StatusUnauthorized)
	secrets := []string{harness.Password, otherPassword, codeOf(resetLink(t, in.Operator(), ann)), codeOf(in.Operator().Invite(bob, "member"))}
	in.Stop()

	kept := []byte(in.Logs())
	files, _ := filepath.Glob(filepath.Join(in.DataDir, "*.db*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		kept = append(kept, content...)
	}
	if !strings.Contains(string(kept), "$argon2id$") {
		t.Fatalf("no password hash is in %q", files)
	}
	for _, secret := range secrets {
		if strings.Contains(string(kept), secret) {
			t.Errorf("%q is in the database or the log", secret)
		}
	}
}
