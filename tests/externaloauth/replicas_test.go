package externaloauth

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/oauthtest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestTwoReplicasShareOneSignIn(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true, Env: loopbackAllowed})
	for _, transport := range []string{"streamable-http", "sse"} {
		t.Run(transport, func(t *testing.T) {
			admin, browser := in.Operator().For(t).In(in.Operator().For(t).CreateTenant(transport).ID), in.Client().For(t)
			first, second := admin.At(in.Runtimes[0].URL), admin.At(in.Runtimes[1].URL)
			onBoth := func(check func(*testing.T, harness.Client)) { check(t, first); check(t, second) }
			asked := func(code string) func(*testing.T, harness.Client) {
				return func(t *testing.T, replica harness.Client) { wantSignInAsked(t, replica, code) }
			}
			issuer := oauthtest.NewIssuer(t, oauthtest.Options{})
			resource := addWiki(t, admin, issuer, transport)
			onBoth(asked("oauth_required"))

			back := approved(t, first)
			browser.At(in.Runtimes[1].URL).Get(back).OK()
			browser.At(in.Runtimes[0].URL).Get(back).Want(http.StatusBadRequest)
			onBoth(wantGreeting)

			issuer.ExpireAccess()
			issuer.Intercept(func(http.ResponseWriter) bool { time.Sleep(200 * time.Millisecond); return false }) // so that callers overlap
			var callers sync.WaitGroup
			for range 8 {
				callers.Go(func() { wantGreeting(t, first) })
				callers.Go(func() { wantGreeting(t, second) })
			}
			callers.Wait()
			if refreshes := issuer.Counts().Refreshes; refreshes != 1 {
				t.Errorf("%d refreshes", refreshes)
			}

			resource.Require("write")
			wantSignInAsked(t, second, "oauth_scope_required")
			browser.Get(approved(t, first)).OK()
			onBoth(wantGreeting)

			issuer.ForgetClients() // the issuer then refuses the revocation, and the token stays valid
			first.Do(http.MethodDelete, wiki+"/oauth/token", nil).OK()
			onBoth(asked("oauth_required"))
			wantNoSecret(t, issuer, "the log", in.Logs())
		})
	}
}

func TestASignInOutlivesARestartButNotAnotherKey(t *testing.T) {
	t.Parallel()
	harness.OnBothDatabases(t, harness.Options{Layout: harness.Serve, Env: loopbackAllowed}, func(t *testing.T, in *harness.Instance) {
		addWiki(t, in.Operator(), oauthtest.NewIssuer(t, oauthtest.Options{}), "streamable-http")
		back := approved(t, in.Operator())
		in.Restart(nil)
		in.Client().Get(back).OK()
		in.Stop()

		runtime := in.Runtimes[0]
		right := runtime.Env
		runtime.Env = right.With(harness.Env{"GOCLAW_ENCRYPTION_KEY": strings.Repeat("k", 32)})
		runtime.Launch()
		if runtime.Wait() == 0 {
			t.Error("with another key, the exit code is 0")
		}
		assert.Contains(t, runtime.Logs(), "GOCLAW_ENCRYPTION_KEY is not the key")

		runtime.Env = right
		in.Start()
		wantGreeting(t, in.Operator())
	})
}
