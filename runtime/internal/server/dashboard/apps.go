package dashboard

import (
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

type appsPage struct {
	authserver.Apps

	On      bool
	URLs    []string
	Clients []authserver.Client
	Issued  *authserver.IssuedClient
}

// Apps adds the page of connected apps and pre-registered clients. It is there
// with OAuth off too, so that an app can be disconnected before it works again.
func (d *Dashboard) Apps(grants *authserver.Service, on bool) {
	render := func(v *Visit, issued *authserver.IssuedClient) (err error) {
		page := appsPage{On: on, URLs: grants.ResourceURLs(), Issued: issued}
		if page.Apps, err = grants.Apps(v.Context(), v.Principal, v.Page()); err != nil {
			return err
		}
		clients, err := grants.Clients(v.Context(), v.Principal, db.Page{Limit: db.MaxPageSize})
		if err != nil {
			return err
		}
		page.Clients = clients.Clients
		return v.Render("apps", "Connected apps", page)
	}
	show := func(v *Visit) error { return render(v, nil) }

	d.Get("/apps", show)
	d.Post("/apps/{id}/disconnect", func(v *Visit) error {
		app, err := grants.Disconnect(v.Context(), v.Principal, v.Param("id"))
		return v.finish(err, "/apps", "Disconnected "+app.Name+".")
	}, show)
	d.Post("/apps/clients", func(v *Visit) error {
		issued, err := grants.CreateClient(v.Context(), v.Principal, authserver.NewClient{
			Name: v.Field("name"), RedirectURIs: strings.Fields(v.Field("redirect_uris")), Confidential: v.checked("confidential"),
		})
		if err != nil {
			return err
		}
		return render(v, &issued) // not a redirect: only this answer holds the secret
	}, show)
	d.Post("/apps/clients/{id}/delete", func(v *Visit) error {
		client, err := grants.DeleteClient(v.Context(), v.Principal, v.Param("id"))
		return v.finish(err, "/apps", "Deleted "+client.Name+", and disconnected everyone who used it.")
	}, show)
}
