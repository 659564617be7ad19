package dashboard

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
)

// oidcTimeout is how long a user has to sign in at the identity provider.
const oidcTimeout = 15 * time.Minute

// Accounts adds the sign-in, one-time link and account pages. It must be called before serving.
func (d *Dashboard) Accounts(accounts *account.Service) {
	d.accounts = accounts
	d.SignInRoutes(d.router, "/app")
	d.linkRoutes()
	d.accountRoutes()
}

// SignInRoutes adds the routes for signing in and out under /app or /oauth.
func (d *Dashboard) SignInRoutes(router chi.Router, prefix string) {
	router.Method(http.MethodGet, prefix+"/sign-in", d.Public(d.showSignIn))
	router.Method(http.MethodPost, prefix+"/sign-in", d.publicRepeatable(withRedisplay(d.signIn, d.showSignIn)))
	router.Method(http.MethodPost, prefix+"/sign-out", d.publicRepeatable(d.signOut))
	if d.accounts.ProviderName() != "" {
		router.Method(http.MethodGet, prefix+"/sign-in/oidc", d.Public(withRedisplay(d.beginOIDC, d.showSignIn)))
	}
}

func (d *Dashboard) showSignIn(r *Request) error {
	claimed, err := d.accounts.IsClaimed(r.Context())
	if err != nil {
		return err
	}
	return r.Render("sign-in", "Sign in", struct {
		Claimed  bool
		Provider string
	}{claimed, d.accounts.ProviderName()})
}

func (d *Dashboard) signIn(r *Request) error {
	secret, err := d.accounts.SignIn(r.Context(), r.Field("user_id"), r.Text("password"), r.clientAddress())
	if err != nil {
		return err
	}
	return r.startSession(secret, r.Field("next"), "")
}

// startSession ends the browser's current session, sets the new one's cookie, and redirects to next.
func (r *Request) startSession(secret access.Secret, next, notice string) error {
	if err := r.d.accounts.SignOut(r.Context(), r.Session); err != nil {
		return err
	}
	r.setCookie(sessionCookie, string(secret), account.SessionLifetime)
	return r.Redirect(cmp.Or(localPath(next), r.home()), notice)
}

func (d *Dashboard) signOut(r *Request) error {
	if err := d.accounts.SignOut(r.Context(), r.Session); err != nil {
		return err
	}
	r.takeCookie(sessionCookie)
	return r.Redirect(cmp.Or(localPath(r.Field("next")), r.signInPrefix+"/sign-in"), "You are signed out.")
}

func (d *Dashboard) beginOIDC(r *Request) error {
	flow, authURL, err := d.accounts.BeginOIDC(r.Context())
	if err != nil {
		return err
	}
	saved := url.Values{"state": {flow.State}, "nonce": {flow.Nonce}, "verifier": {flow.Verifier}, "next": {r.Field("next")}}
	r.setCookie(oidcCookie, saved.Encode(), oidcTimeout)
	http.Redirect(r.W, r.HTTP, authURL, http.StatusSeeOther)
	return nil
}

// OIDCCallbackHandler serves account.CallbackPath, where the identity provider sends the browser back.
func (d *Dashboard) OIDCCallbackHandler() http.Handler {
	return d.Public(withRedisplay(d.finishOIDC, d.showSignIn))
}

func (d *Dashboard) finishOIDC(r *Request) error {
	saved, _ := url.ParseQuery(r.takeCookie(oidcCookie)) // without the cookie, the state check fails
	next := saved.Get("next")
	// Restore next and the prefix, so that a failure shows the sign-in form that the user started from.
	r.form.Set("next", next)
	r.signInPrefix = signInPrefixFor(next)

	flow := account.OIDCFlow{State: saved.Get("state"), Nonce: saved.Get("nonce"), Verifier: saved.Get("verifier")}
	secret, err := d.accounts.FinishOIDC(r.Context(), r.Session, flow, r.Field("state"), r.Field("code"))
	if err != nil {
		return err
	}
	return r.startSession(secret, next, "")
}
