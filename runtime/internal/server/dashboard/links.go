package dashboard

import (
	"cmp"
	"net/http"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
)

// linkRoutes adds the pages for one-time links. A GET changes nothing, so that a chat app's link
// preview does not use the link up.
func (d *Dashboard) linkRoutes() {
	add := func(purpose account.Purpose, show, use Handler) {
		d.router.Method(http.MethodGet, purpose.Path(), d.Public(show))
		d.router.Method(http.MethodPost, purpose.Path(), d.Public(withRedisplay(use, show)))
	}
	add(account.PurposeClaim, d.showClaim, d.claim)
	add(account.PurposeJoin, d.showLink(account.PurposeJoin, "Join a workspace"), d.join)
	add(account.PurposeReset, d.showLink(account.PurposeReset, "Choose a new password"), d.reset)
}

func (r *Request) code() access.Secret { return access.Secret(r.Field("code")) }

func (d *Dashboard) showClaim(r *Request) error {
	if claimed, err := d.accounts.IsClaimed(r.Context()); err != nil || claimed {
		return cmp.Or(err, account.ErrClaimed)
	}
	_, err := d.accounts.LookupLink(r.Context(), account.PurposeClaim, r.code())
	return r.Render("claim", "Claim this instance", struct{ LinkWorks bool }{err == nil})
}

func (d *Dashboard) claim(r *Request) error {
	secret, err := d.accounts.Claim(r.Context(), account.Claim{
		Proof: cmp.Or(access.Secret(r.Field("token")), r.code()), UserID: r.Field("user_id"), Password: r.Text("password"), Address: r.clientAddress(),
	})
	if err != nil {
		return err
	}
	return r.startSession(secret, "", "You own this instance now.")
}

func (d *Dashboard) showLink(purpose account.Purpose, title string) Handler {
	return func(r *Request) error {
		offer, err := d.accounts.LookupLink(r.Context(), purpose, r.code())
		if err != nil {
			return err
		}
		return r.Render(string(purpose), title, offer.Workspace)
	}
}

func (d *Dashboard) join(r *Request) error {
	offer, err := d.accounts.LookupLink(r.Context(), account.PurposeJoin, r.code())
	if err != nil {
		return err
	}
	next, notice := workspacePrefix+offer.Workspace.Slug+"/", "Welcome to "+offer.Workspace.Name+"."
	if r.Field("as") == "signed-in" {
		if err := d.accounts.AcceptWithSession(r.Context(), r.Session, r.code()); err != nil {
			return err
		}
		return r.Redirect(next, notice)
	}
	secret, err := d.accounts.AcceptInvitation(r.Context(), r.code(), r.Text("password"))
	if err != nil {
		return err
	}
	return r.startSession(secret, next, notice)
}

func (d *Dashboard) reset(r *Request) error {
	secret, err := d.accounts.ResetPassword(r.Context(), r.code(), r.Text("password"))
	if err != nil {
		return err
	}
	return r.startSession(secret, "", "Your password is changed. Connect your AI clients again.")
}
