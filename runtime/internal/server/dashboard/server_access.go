package dashboard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

var ownCredentials = mcpclient.Holder{Kind: mcpclient.KindUser}

// addAccess adds the grants, and the forms for a member's and a channel's credentials.
func (s serverPages) addAccess(overview, settings serverTab) {
	grants := s.tab("/grants", s.grants)
	grants.post("/grants", s.grant)
	grants.post("/grants/revoke", func(v *Visit, server string) (string, error) {
		err := s.servers.Revoke(v.Context(), v.Principal, server, mcpclient.Holder{Kind: v.Field("kind"), Subject: v.Field("subject")}, v.precondition())
		return "Revoked.", overtaken(err, "nothing was revoked, because the grant has changed meanwhile")
	})

	credentials := func(tab serverTab, path string, holder func(*Visit) mcpclient.Holder) {
		tab.post(path, func(v *Visit, server string) (string, error) {
			change, err := typedCredentialsChange(v)
			if err != nil {
				return "", err
			}
			if err := s.checkPlace(v, server); err != nil {
				return "", err
			}
			_, err = s.servers.ChangeCredentials(v.Context(), v.Principal, server, holder(v), change, v.precondition())
			return "Stored.", overtaken(err, "nothing was stored, because these credentials have changed meanwhile")
		})
		tab.post(path+"/delete", func(v *Visit, server string) (string, error) {
			err := s.servers.DeleteCredentials(v.Context(), v.Principal, server, holder(v), v.precondition())
			return "Deleted.", overtaken(err, "nothing was deleted, because these credentials have changed meanwhile")
		})
	}
	credentials(overview, "/credentials", func(*Visit) mcpclient.Holder { return ownCredentials })
	credentials(settings, "/channel-credentials", func(v *Visit) mcpclient.Holder {
		return mcpclient.Holder{Kind: mcpclient.KindChannel, Subject: v.Field("channel")}
	})
}

// placeOf changes whenever a server is pointed elsewhere. For a member, who is
// not shown where it is, it changes with any of the server's settings.
func placeOf(server mcpclient.Server) string {
	if server.URL == "" && server.Command == "" {
		return fmt.Sprint(server.ID, ".", server.Version)
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", server.ID, server.URL, server.Command, server.Args)))
}

// checkPlace keeps a secret that was typed for one address from going to another.
// The version of the credentials cannot, since it is 0 wherever none are stored.
func (s serverPages) checkPlace(v *Visit, name string) error {
	server, err := s.servers.Get(v.Context(), v.Principal, name)
	if shown := v.Field("expected_place"); err == nil && shown != "" && shown != placeOf(server) {
		return errOvertaken("nothing was stored, because the server has been changed since you opened the page, and may now be somewhere else; " +
			"if your secret is still meant for it, press Store again")
	}
	return err
}

func (s serverPages) grant(v *Visit, server string) (string, error) {
	names := func(field string) []string { return lines(strings.ReplaceAll(v.Field(field), ",", "\n")) }
	_, err := s.servers.Grant(v.Context(), v.Principal, server, v.Field("kind"), mcpclient.Grant{
		AgentID: v.Field("agent"), UserID: v.Field("user_id"), ToolAllow: names("allow"), ToolDeny: names("deny"),
	}, v.precondition())
	if v.version() == 0 {
		return "Granted.", overtaken(err, "nothing was saved, because "+cmp.Or(v.Field("agent"), v.Field("user_id"))+" has a grant already; change that one")
	}
	return "Saved.", overtaken(err, "nothing was saved, because the grant has changed meanwhile")
}

// typedCredentialsChange keeps each stored secret that is neither typed anew nor ticked for deletion.
func typedCredentialsChange(v *Visit) (mcpclient.CredentialsChange, error) {
	typed, err := typedCredentials(v)
	merged := func(values map[string]string, forgotten string) map[string]*string {
		changes := map[string]*string{}
		for _, name := range v.Fields(forgotten) {
			changes[name] = nil
		}
		for name, value := range values {
			changes[name] = &value
		}
		return changes
	}
	change := mcpclient.CredentialsChange{Headers: merged(typed.Headers, "forget_header"), Env: merged(typed.Env, "forget_env")}
	if typed.APIKey != "" || v.checked("forget_key") {
		change.APIKey = &typed.APIKey
	}
	return change, err
}

func typedCredentials(v *Visit) (mcpclient.Credentials, error) {
	headers, headersErr := pairs(v.Text("headers"), ":", "each header is a line of the form Name: value")
	env, envErr := pairs(v.Text("env"), "=", "each variable is a line of the form NAME=value")
	return mcpclient.Credentials{APIKey: v.Field("api_key"), Headers: headers, Env: env}, cmp.Or(headersErr, envErr)
}

// pairs reads a name and a value from each line. Its error quotes none, since they are secrets.
func pairs(typed, separator, rule string) (map[string]string, error) {
	found := map[string]string{}
	for _, line := range lines(typed) {
		name, value, whole := strings.Cut(line, separator)
		if _, twice := found[strings.TrimSpace(name)]; !whole || twice {
			return nil, fault.Invalid("%s, and no name comes twice", rule)
		}
		found[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return found, nil
}

func (s serverPages) overview(v *Visit, server mcpclient.Server) (err error) {
	page := struct {
		Server  mcpclient.Server
		Secrets mcpclient.StoredCredentials
		SignIn  oauthclient.Status
	}{Server: server}
	if v.Principal.Scopes.Has(access.OperatorWrite) {
		page.Secrets, err = s.servers.Credentials(v.Context(), v.Principal, server.ID, ownCredentials)
	}
	if err == nil && server.Transport != mcpclient.TransportStdio {
		page.SignIn, err = withServer(v, s.servers, s.signIn.OwnStatus)
	}
	if err != nil {
		return err
	}
	return v.Render("server", server.Name, page)
}

func (s serverPages) grants(v *Visit, server mcpclient.Server) error {
	grants, err := s.servers.Grants(v.Context(), v.Principal, server.ID)
	agents, agentsErr := v.agents()
	if err := cmp.Or(err, agentsErr); err != nil {
		return err
	}
	ungranted := slices.DeleteFunc(slices.Clone(agents), func(agent tenant.Agent) bool {
		return slices.ContainsFunc(grants.Grants, func(grant mcpclient.Grant) bool { return grant.AgentID == agent.ID })
	})
	return v.Render("server-grants", server.Name, struct {
		Server    mcpclient.Server
		Grants    []mcpclient.Grant
		Ungranted []tenant.Agent
	}{server, grants.Grants, ungranted})
}

func (s serverPages) settings(v *Visit, server mcpclient.Server) (err error) {
	page := struct {
		Server   mcpclient.Server
		Channels map[string]mcpclient.StoredCredentials
		SignIn   oauthclient.Status
		OAuth    oauthclient.Configured
	}{Server: server, Channels: map[string]mcpclient.StoredCredentials{}}
	for _, channel := range []string{trace.ChannelAPI, trace.ChannelDashboard, trace.ChannelWorkflow} {
		if page.Channels[channel], err = s.servers.Credentials(v.Context(), v.Principal, server.ID, mcpclient.Holder{Kind: mcpclient.KindChannel, Subject: channel}); err != nil {
			return err
		}
	}
	if server.Transport != mcpclient.TransportStdio {
		if page.SignIn, err = withServer(v, s.servers, s.signIn.Status); err != nil {
			return err
		}
		if page.OAuth, err = withServer(v, s.servers, s.signIn.Config); err != nil {
			return err
		}
	}
	return v.Render("server-settings", server.Name, page)
}
