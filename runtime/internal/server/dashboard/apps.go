package dashboard

import (
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

type appsPage struct {
	authserver.Apps

	OAuthEnabled bool
	URLs         []string
	Clients      []authserver.Client
	Issued       *authserver.IssuedClient
}

// Apps adds the page of connected apps and pre-registered clients. The page exists even while OAuth
// is off, so that an app can be disconnected before OAuth is turned back on.
func (d *Dashboard) Apps(authServer *authserver.Service, oauthEnabled bool) {
	render := func(r *Request, issued *authserver.IssuedClient) (err error) {
		page := appsPage{OAuthEnabled: oauthEnabled, URLs: authServer.ResourceURLs(), Issued: issued}
		if page.Apps, err = authServer.Apps(r.Context(), r.Principal, r.Pagination()); err != nil {
			return err
		}
		clients, err := authServer.Clients(r.Context(), r.Principal, db.Page{Limit: db.MaxPageSize})
		if err != nil {
			return err
		}
		page.Clients = clients.Clients
		return r.Render("apps", "Connected apps", page)
	}
	show := func(r *Request) error { return render(r, nil) }

	d.Get("/apps", show)
	d.Post("/apps/{id}/disconnect", func(r *Request) error {
		app, err := authServer.Disconnect(r.Context(), r.Principal, r.Param("id"))
		return r.finish(err, "/apps", "Disconnected "+app.Name+".")
	}, show)
	d.Post("/apps/clients", func(r *Request) error {
		issued, err := authServer.CreateClient(r.Context(), r.Principal, authserver.NewClient{
			Name: r.Field("name"), RedirectURIs: strings.Fields(r.Field("redirect_uris")), Confidential: r.checked("confidential"),
		})
		if err != nil {
			return err
		}
		return render(r, &issued) // no redirect, because the secret is shown only in this response
	}, show)
	d.Post("/apps/clients/{id}/delete", func(r *Request) error {
		client, err := authServer.DeleteClient(r.Context(), r.Principal, r.Param("id"))
		return r.finish(err, "/apps", "Deleted "+client.Name+", and disconnected everyone who used it.")
	}, show)
}
