package dashboard

import (
	"cmp"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
)

// linkRoutes adds the pages of one-time links. Opening one changes nothing, so
// a chat program's preview does not use it up.
func (d *Dashboard) linkRoutes() {
	add := func(purpose account.Purpose, show, use Action) {
		d.router.Method(http.MethodGet, purpose.Path(), d.Public(show))
		d.router.Method(http.MethodPost, purpose.Path(), d.Public(orAgain(use, show)))
	}
	add(account.ToClaim, d.showClaim, d.claim)
	add(account.ToJoin, d.showOffer(account.ToJoin, "Join a workspace"), d.join)
	add(account.ToReset, d.showOffer(account.ToReset, "Choose a new password"), d.reset)
}

func (v *Visit) code() access.Secret { return access.Secret(v.Field("code")) }

func (d *Dashboard) showClaim(v *Visit) error {
	if claimed, err := d.accounts.Claimed(v.Context()); err != nil || claimed {
		return cmp.Or(err, account.ErrClaimed)
	}
	_, err := d.accounts.Offer(v.Context(), account.ToClaim, v.code())
	return v.Render("claim", "Claim this instance", struct{ LinkWorks bool }{err == nil})
}

func (d *Dashboard) claim(v *Visit) error {
	secret, err := d.accounts.Claim(v.Context(), account.Claim{
		Proof: cmp.Or(access.Secret(v.Field("token")), v.code()), UserID: v.Field("user_id"), Password: v.Text("password"), Address: v.address(),
	})
	if err != nil {
		return err
	}
	return v.welcome(secret, "", "You own this instance now.")
}

func (d *Dashboard) showOffer(purpose account.Purpose, title string) Action {
	return func(v *Visit) error {
		offer, err := d.accounts.Offer(v.Context(), purpose, v.code())
		if err != nil {
			return err
		}
		return v.Render(string(purpose), title, offer.Workspace)
	}
}

func (d *Dashboard) join(v *Visit) error {
	offer, err := d.accounts.Offer(v.Context(), account.ToJoin, v.code())
	if err != nil {
		return err
	}
	next, notice := workspaces+offer.Workspace.Slug+"/", "Welcome to "+offer.Workspace.Name+"."
	if v.Field("as") == "signed-in" {
		if err := d.accounts.AcceptAs(v.Context(), v.Session, v.code()); err != nil {
			return err
		}
		return v.Redirect(next, notice)
	}
	secret, err := d.accounts.Accept(v.Context(), v.code(), v.Text("password"))
	if err != nil {
		return err
	}
	return v.welcome(secret, next, notice)
}

func (d *Dashboard) reset(v *Visit) error {
	secret, err := d.accounts.Reset(v.Context(), v.code(), v.Text("password"))
	if err != nil {
		return err
	}
	return v.welcome(secret, "", "Your password is changed. Connect your AI clients again.")
}
