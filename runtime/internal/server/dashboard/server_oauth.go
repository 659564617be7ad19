package dashboard

import (
	"context"
	"net/http"
	"net/url"

	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

// withServer calls a method of the OAuth client on the server that the path names.
func withServer[Result any](v *Visit, servers *mcpclient.Service, call func(context.Context, access.Principal, oauthclient.Server) (Result, error)) (none Result, err error) {
	server, err := servers.ForOAuth(v.Context(), v.Principal, v.Param("server"))
	if err != nil {
		return none, err
	}
	return call(v.Context(), v.Principal, server)
}

// addSignIn adds connecting and disconnecting a member's own account, and the shared one.
func (s serverPages) addSignIn(overview, settings serverTab) {
	account := func(tab serverTab, path string,
		start func(context.Context, access.Principal, oauthclient.Server, string) (oauthclient.Started, error),
		revoke func(context.Context, access.Principal, oauthclient.Server) (oauthclient.Revoked, error),
	) {
		s.Post("/servers/{server}"+path+"/connect", func(v *Visit) error {
			started, err := withServer(v, s.servers, func(ctx context.Context, p access.Principal, server oauthclient.Server) (oauthclient.Started, error) {
				return start(ctx, p, server, v.Session.ID)
			})
			if err != nil {
				return err
			}
			return v.Leave(started.AuthorizationURL)
		}, tab.show)
		tab.post(path+"/disconnect", func(v *Visit, _ string) (string, error) {
			revoked, err := withServer(v, s.servers, revoke)
			if revoked.Deleted && !revoked.AtIssuer {
				return "Disconnected. The service did not confirm it (" + revoked.Reason + "), so withdraw Dewee's access there too.", err
			}
			return "Disconnected.", err
		})
	}
	account(overview, "/own", s.signIn.StartOwn, s.signIn.RevokeOwn)
	account(settings, "/shared", s.signIn.StartIn, s.signIn.Revoke)
}

// ServerCallback is where an issuer sends a browser back, signed in or not.
func (d *Dashboard) ServerCallback(signIn *oauthclient.Service) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// The query is for the OAuth client alone, which ends the sign-in even if the issuer's words are not text.
		answer, bare := r.URL.Query(), r.Clone(r.Context())
		bare.URL.RawQuery = ""
		d.Public(func(v *Visit) error { return finishSignIn(v, signIn, answer) }).ServeHTTP(w, bare)
	})
}

func finishSignIn(v *Visit, signIn *oauthclient.Service, answer url.Values) error {
	v.W.Header().Set("Referrer-Policy", "no-referrer") // the URL holds a code
	finished, err := signIn.Finish(v.Context(), answer, v.Session.ID)
	var back string
	if workspace, missing := v.Session.Workspace(finished.TenantID); finished.Returning && missing == nil {
		back = workspaces + workspace.Slug + serverPath(finished.ServerName)
	}
	if err != nil {
		v.problem = v.explain(err)
	} else if back != "" {
		return v.Redirect(back, "Connected to "+finished.ServerName+".")
	}
	return v.Render("server-callback", "Sign-in", struct{ Server, Back string }{finished.ServerName, back})
}
