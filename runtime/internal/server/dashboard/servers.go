package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

type serverPages struct {
	*Dashboard

	servers *mcpclient.Service
	signIn  *oauthclient.Service
}

// Servers adds the pages for external servers. Only a server's tools page asks that server anything.
func (d *Dashboard) Servers(servers *mcpclient.Service, signIn *oauthclient.Service) {
	s := serverPages{d, servers, signIn}
	d.Get("/servers", s.list)
	d.Post("/servers", s.create, s.list)
	overview, tools, settings := s.tab("", s.overview), s.tab("/tools", s.tools), s.tab("/settings", s.settings)
	overview.post("/test", s.test)
	tools.post("/approve", s.approve)
	settings.post("/settings", s.update)
	d.Post("/servers/{server}/delete", func(v *Visit) error {
		removal, err := servers.Delete(v.Context(), v.Principal, v.Param("server"), v.precondition())
		err = overtaken(err, "nothing was removed, because the server's settings have changed meanwhile")
		return v.finish(err, "/servers", strings.TrimSpace("Removed "+v.Param("server")+". "+removal.SignIns.Summary()))
	}, settings.show)
	s.addAccess(overview, settings)
	s.addSignIn(overview, settings)
}

// A serverTab is one of a server's pages.
type serverTab struct {
	d    *Dashboard
	path string // after the server's
	show Action
}

func (s serverPages) tab(path string, render func(*Visit, mcpclient.Server) error) serverTab {
	show := func(v *Visit) error {
		server, err := s.servers.Get(v.Context(), v.Principal, v.Param("server"))
		if err != nil {
			return err
		}
		return render(v, server)
	}
	s.Get("/servers/{server}"+path, show)
	return serverTab{s.Dashboard, path, show}
}

// post adds a form that leads back to the tab, with the notice that its change gives.
func (t serverTab) post(action string, change func(v *Visit, server string) (notice string, err error)) {
	t.d.Post("/servers/{server}"+action, func(v *Visit) error {
		notice, err := change(v, v.Param("server"))
		return v.finish(err, serverPath(v.Param("server"))+t.path, notice)
	}, t.show)
}

func serverPath(name string) string { return "/servers/" + url.PathEscape(name) }

func (s serverPages) list(v *Visit) error {
	list, err := s.servers.List(v.Context(), v.Principal, v.Page())
	if err != nil {
		return err
	}
	return v.Render("servers", "External servers", list)
}

func (s serverPages) create(v *Visit) error {
	credentials, err := typedCredentials(v)
	if err != nil {
		return err
	}
	created, err := s.servers.Create(v.Context(), v.Principal, mcpclient.Definition{
		Name: v.Field("name"), Transport: v.Field("transport"), URL: v.Field("url"),
		RequireUserCredentials: v.checked("require_user_credentials"), Credentials: credentials,
	})
	return v.finish(err, serverPath(created.Name), strings.TrimSpace("Added "+created.Name+". Test it, and then grant it to an agent. "+created.SignIns.Summary()))
}

func (s serverPages) test(v *Visit, server string) (string, error) {
	tested, err := s.servers.Reconnect(v.Context(), v.Principal, server)
	if err == nil && !tested.Success {
		return "", fault.Conflict("the test failed: %s", tested.Error)
	}
	return fmt.Sprintf("Connected, with MCP %s. Tools offered: %d.", tested.ProtocolVersion, tested.ToolCount), err
}

func (s serverPages) update(v *Visit, server string) (string, error) {
	secrets, err := typedCredentialsChange(v)
	if err != nil {
		return "", err
	}
	seconds, err := strconv.Atoi(cmp.Or(v.Field("timeout_sec"), "0"))
	if err != nil {
		return "", fault.Invalid("the timeout must be a whole number of seconds")
	}
	saved, err := s.servers.Update(v.Context(), v.Principal, server, mcpclient.Change{
		URL: v.filled("url"), TimeoutSec: &seconds, Enabled: new(v.checked("enabled")),
		RequireUserCredentials: new(v.checked("require_user_credentials")), RequireUserGrant: new(v.checked("require_user_grant")),
		CredentialsChange: secrets, Precondition: v.precondition(),
	})
	notice := "Saved."
	if saved.SecretsDropped {
		notice += " The server is now somewhere else, so the secrets stored for the old address were deleted. " + saved.SignIns.Summary()
	}
	return strings.TrimSpace(notice), overtaken(err, "nothing was saved, because the server's settings have changed meanwhile")
}
