package oauth

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestACodeIsForOneClientOnce(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app, other := in.Client().RegisterApp("Editor").At(replica(in, 1)), in.Client().RegisterApp("Other")
		flow := app.Begin(nil)
		code := flow.Allow(person)
		assert.Equal(t, "the apps before the exchange", len(apps(in.Operator())), 0)
		for problem, faults := range map[string][]params{
			"invalid_grant": {
				{"code_verifier": strings.Repeat("x", 43)}, {"client_id": other.ID},
				{"redirect_uri": "http://localhost:1/callback"}, {"code": "unknown"},
			},
			"invalid_target":         {{"resource": in.URL + workspace}, {"resource": "https://elsewhere.example.test"}},
			"invalid_client":         {{"client_id": ""}, {"client_id": "unknown"}},
			"invalid_request":        {{"grant_type": ""}, {"code": ""}, {"code_verifier": ""}, {"client_id": "\x00"}, {"code": "\xff"}},
			"unsupported_grant_type": {{"grant_type": "client_credentials"}, {"grant_type": "password"}},
		} {
			for _, fault := range faults {
				wantError(t, flow.Exchange(code, fault), problem)
			}
		}

		answer := flow.Exchange(code, nil)
		tokens := answer.Tokens()
		assert.Equal(t, "Cache-Control", answer.Header.Get("Cache-Control"), "no-store")
		assert.Equal(t, "token_type", tokens.Type, "Bearer")
		assert.Equal(t, "expires_in", tokens.ExpiresIn, 3600)
		for _, notAccess := range []string{code, tokens.Refresh} {
			wantEverywhere(t, in, notAccess, http.StatusUnauthorized)
		}
		wantError(t, app.Refresh(tokens.Access, nil), "invalid_grant")
		wantError(t, app.Refresh("", nil), "invalid_request")

		// Replaying the code without its verifier does not revoke the grant.
		wantError(t, flow.Exchange(code, params{"code_verifier": strings.Repeat("x", 43)}), "invalid_grant")
		wantEverywhere(t, in, tokens.Access, http.StatusOK)

		wantError(t, flow.Exchange(code, nil), "invalid_grant")
		wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
		wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")

	})
}

func TestNoSecretIsStoredOrLogged(t *testing.T) {
	in, person := start(t, nil)
	app := harness.App{Client: in.Client()}
	in.Operator().Post("/v1/oauth/clients", harness.Object{"name": "Helpdesk", "redirect_uris": []string{"http://localhost/"}, "confidential": true}).OK().Decode(&app)
	flow := app.Begin(nil)
	code := flow.Allow(person)
	tokens := flow.Exchange(code, nil).Tokens()
	in.Client().As(tokens.Access).MCP(harness.Era2026).Call("memory_search", harness.Object{"query": "anything"}).Hits()
	in.Stop()

	kept := []byte(in.Logs())
	files, _ := filepath.Glob(filepath.Join(in.DataDir, "dewee.db*"))
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		kept = append(kept, content...)
	}
	assert.Equal(t, "finding the client's id", bytes.Contains(kept, []byte(app.ID)), true)
	for _, secret := range []string{app.Secret, code, tokens.Access, tokens.Refresh[:len(tokens.Refresh)-32]} {
		assert.Equal(t, "finding "+secret, bytes.Contains(kept, []byte(secret)), false)
	}
}

// together runs n requests at once, spread over the replicas.
func together(in *harness.Instance, app harness.App, n int, send func(harness.App) *harness.Response) []*harness.Response {
	answers := make([]*harness.Response, n)
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { answers[i] = send(app.At(replica(in, i))) })
	}
	running.Wait()
	return answers
}

func TestRacingExchangesYieldOneSetOfTokens(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := in.Client().RegisterApp("Editor")
		flow := app.Begin(nil)
		form := params{"grant_type": "authorization_code", "code": flow.Allow(person), "code_verifier": flow.Verifier}
		won := 0
		for _, answer := range together(in, app, 6, func(a harness.App) *harness.Response { return a.Call("/oauth/token", form, nil) }) {
			if answer.Status == http.StatusOK {
				won++
				wantEverywhere(t, in, answer.Tokens().Access, http.StatusUnauthorized)
			} else {
				wantError(t, answer, "invalid_grant")
			}
		}
		assert.Equal(t, "the successes", won, 1)
	})
}

func TestFiveProcessesRefreshTheSameToken(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := in.Client().RegisterApp("Editor")
		first, bystander := app.Connect(person, public), app.Connect(person, public)
		answers := together(in, app, 5, func(a harness.App) *harness.Response { return a.Refresh(first.Refresh, nil) })
		wantEverywhere(t, in, first.Access, http.StatusOK) // the old access token still works

		// Each process can refresh its own token, long after the window for reusing the first one has closed.
		var latest []harness.Tokens
		for _, answer := range answers {
			wantEverywhere(t, in, answer.Tokens().Access, http.StatusOK)
		}
		for _, answer := range answers {
			elapse(t, in, time.Minute)
			latest = append(latest, app.Refresh(answer.Tokens().Refresh, nil).Tokens())
			wantEverywhere(t, in, latest[len(latest)-1].Access, http.StatusOK)
		}

		wantError(t, app.Refresh(first.Refresh, nil), "invalid_grant")
		for _, tokens := range latest {
			wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
			wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")
		}
		wantEverywhere(t, in, bystander.Access, http.StatusOK)
		assert.Contains(t, in.CLI("audit", "list").MustRun(t), "app.connect", "app.token_reused")
	})
}

func TestASecondProcessPresentsThePreviousTokenLater(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := in.Client().RegisterApp("Editor")
		for _, later := range []time.Duration{8 * time.Minute, 3 * 24 * time.Hour} {
			shared := app.Connect(person, public)
			processes := []harness.Tokens{app.At(replica(in, 0)).Refresh(shared.Refresh, nil).Tokens()}
			elapse(t, in, later)
			processes = append(processes, app.At(replica(in, 1)).Refresh(shared.Refresh, nil).Tokens())

			// Each process keeps refreshing at its own pace.
			for _, i := range []int{0, 0, 0, 1, 0, 1} {
				elapse(t, in, time.Minute)
				processes[i] = app.Refresh(processes[i].Refresh, nil).Tokens()
				wantEverywhere(t, in, processes[i].Access, http.StatusOK)
			}

			wantError(t, app.Refresh(shared.Refresh, nil), "invalid_grant")
			for _, tokens := range processes {
				wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
				wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")
			}
		}
	})
}

func TestAnOlderTokenWorksOnlyJustAfterItsFirstUse(t *testing.T) {
	in, person := start(t, nil)
	app := in.Client().RegisterApp("Editor")
	first := app.Connect(person, public)
	third := app.Refresh(app.Refresh(first.Refresh, nil).Tokens().Refresh, nil).Tokens()
	elapse(t, in, 2*time.Second)
	app.Refresh(first.Refresh, nil).Tokens()
	elapse(t, in, 8*time.Second)
	wantError(t, app.Refresh(first.Refresh, nil), "invalid_grant")
	wantEverywhere(t, in, third.Access, http.StatusUnauthorized)
}

func TestARefreshChangesNeitherClientNorResourceNorScope(t *testing.T) {
	in, person := start(t, nil)
	app := in.Client().RegisterApp("Editor")
	tokens := app.Connect(person, public)
	wantError(t, in.Client().RegisterApp("Other").Refresh(tokens.Refresh, nil), "invalid_grant")
	wantError(t, app.Refresh(tokens.Refresh, params{"resource": in.URL + workspace}), "invalid_target")
	elapse(t, in, time.Minute) // neither refused request has used up the token
	assert.Equal(t, "the scope", app.Refresh(tokens.Refresh, params{"scope": "mcp.tools.write workspace.read"}).Tokens().Scope, "mcp.tools.read")
}

func TestLifetimes(t *testing.T) {
	const day = 24 * time.Hour
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := in.Client().RegisterApp("Editor")
		tokens, flow := app.Connect(person, public), app.Begin(nil)
		code := flow.Allow(person)
		elapse(t, in, 5*time.Minute)
		wantError(t, flow.Exchange(code, nil), "invalid_grant")
		wantEverywhere(t, in, tokens.Access, http.StatusOK)

		elapse(t, in, 55*time.Minute)
		wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
		assert.Equal(t, "the reason", in.Operator().AwaitTraces("status=refused", 1)[0].Reason, "credential_expired")

		for range 2 {
			elapse(t, in, 29*day)
			tokens = app.Refresh(tokens.Refresh, nil).Tokens()
			wantEverywhere(t, in, tokens.Access, http.StatusOK)
		}
		elapse(t, in, 30*day)
		wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")
		assert.Equal(t, "the apps", len(apps(in.Operator())), 0)
	})
}

func TestAGrantKeepsABoundedNumberOfTokens(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app := in.Client().RegisterApp("Editor")
		tokens := app.Connect(person, public)
		for range 40 {
			app.Refresh(tokens.Refresh, nil).Tokens() // a process that then exits
			tokens = app.Refresh(tokens.Refresh, nil).Tokens()
		}
		elapse(t, in, time.Minute)
		wantEverywhere(t, in, app.Refresh(tokens.Refresh, nil).Tokens().Access, http.StatusOK)
		assert.Equal(t, "the access tokens", count(t, in, "api_key_secrets"), 64)
		assert.Equal(t, "the spent refresh tokens", count(t, in, "oauth_refresh_tokens WHERE used_at > 0"), 1)
	})
}

func TestLimitsCountPerGrant(t *testing.T) {
	in, person := start(t, harness.Env{"GOCLAW_MCP_PUBLIC_REQUESTS_PER_MINUTE": "1"})
	app := in.Client().RegisterApp("Editor")
	tokens := app.Connect(person, public)
	for range 20 {
		wantEverywhere(t, in, tokens.Access, http.StatusOK)
	}
	wantEverywhere(t, in, app.Refresh(tokens.Refresh, nil).Tokens().Access, http.StatusTooManyRequests)
	wantEverywhere(t, in, app.Connect(person, public).Access, http.StatusOK)
}

func TestRevocation(t *testing.T) {
	onBoth(t, func(t *testing.T, in *harness.Instance, person harness.Visitor) {
		app, other := in.Client().RegisterApp("Editor"), in.Client().RegisterApp("Other")
		app.Call("/oauth/revoke", params{"token": "unknown"}, nil).OK()
		key := in.Operator().ReadKey().Secret
		app.Call("/oauth/revoke", params{"token": key}, nil).OK()
		wantEverywhere(t, in, key, http.StatusOK)

		for _, byAccessToken := range []bool{true, false} {
			tokens := app.Connect(person, public)
			form := params{"token": pick(byAccessToken, tokens.Access, tokens.Refresh)}
			other.Call("/oauth/revoke", form, nil).OK()
			wantEverywhere(t, in, tokens.Access, http.StatusOK)
			app.Call("/oauth/revoke", form, nil).OK()
			wantEverywhere(t, in, tokens.Access, http.StatusUnauthorized)
			wantError(t, app.Refresh(tokens.Refresh, nil), "invalid_grant")
		}
	})
}
