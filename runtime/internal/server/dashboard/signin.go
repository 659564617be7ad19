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

// providerTime is how long someone may take at the identity provider.
const providerTime = 15 * time.Minute

// Accounts adds the pages by which people get in, and their own account's. Call it before serving.
func (d *Dashboard) Accounts(accounts *account.Service) {
	d.accounts = accounts
	d.SignInRoutes(d.router, "/app")
	d.linkRoutes()
	d.accountRoutes()
}

// SignInRoutes adds the routes for signing in and out under /app or /oauth.
func (d *Dashboard) SignInRoutes(router chi.Router, area string) {
	router.Method(http.MethodGet, area+"/sign-in", d.Public(d.showSignIn))
	router.Method(http.MethodPost, area+"/sign-in", d.repeatable(orAgain(d.signIn, d.showSignIn)))
	router.Method(http.MethodPost, area+"/sign-out", d.repeatable(d.signOut))
	if d.accounts.ProviderName() != "" {
		router.Method(http.MethodGet, area+"/sign-in/oidc", d.Public(orAgain(d.beginOIDC, d.showSignIn)))
	}
}

func (d *Dashboard) showSignIn(v *Visit) error {
	claimed, err := d.accounts.Claimed(v.Context())
	if err != nil {
		return err
	}
	return v.Render("sign-in", "Sign in", struct {
		Claimed  bool
		Provider string
	}{claimed, d.accounts.ProviderName()})
}

func (d *Dashboard) signIn(v *Visit) error {
	secret, err := d.accounts.SignIn(v.Context(), v.Field("user_id"), v.Text("password"), v.address())
	if err != nil {
		return err
	}
	return v.welcome(secret, v.Field("next"), "")
}

// welcome gives the browser its new session in place of any other, and sends it on.
func (v *Visit) welcome(secret access.Secret, next, notice string) error {
	if err := v.d.accounts.SignOut(v.Context(), v.Session); err != nil {
		return err
	}
	v.setCookie(sessionCookie, string(secret), account.SessionLifetime)
	return v.Redirect(cmp.Or(localPath(next), v.home()), notice)
}

func (d *Dashboard) signOut(v *Visit) error {
	if err := d.accounts.SignOut(v.Context(), v.Session); err != nil {
		return err
	}
	v.takeCookie(sessionCookie)
	return v.Redirect(cmp.Or(localPath(v.Field("next")), v.area+"/sign-in"), "You are signed out.")
}

func (d *Dashboard) beginOIDC(v *Visit) error {
	flow, page, err := d.accounts.BeginOIDC(v.Context())
	if err != nil {
		return err
	}
	kept := url.Values{"state": {flow.State}, "nonce": {flow.Nonce}, "verifier": {flow.Verifier}, "next": {v.Field("next")}}
	v.setCookie(oidcCookie, kept.Encode(), providerTime)
	http.Redirect(v.W, v.R, page, http.StatusSeeOther)
	return nil
}

// OIDCCallback is the page at account.CallbackPath.
func (d *Dashboard) OIDCCallback() http.Handler { return d.Public(orAgain(d.finishOIDC, d.showSignIn)) }

func (d *Dashboard) finishOIDC(v *Visit) error {
	kept, _ := url.ParseQuery(v.takeCookie(oidcCookie)) // without it, no state matches
	next := kept.Get("next")
	// If this fails, the form that the browser began at is shown again.
	v.form.Set("next", next)
	v.area = areaOf(next)

	flow := account.Flow{State: kept.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}
	secret, err := d.accounts.FinishOIDC(v.Context(), v.Session, flow, v.Field("state"), v.Field("code"))
	if err != nil {
		return err
	}
	return v.welcome(secret, next, "")
}
