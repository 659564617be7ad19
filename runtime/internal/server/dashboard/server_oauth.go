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
func withServer[Result any](r *Request, servers *mcpclient.Service,
	call func(context.Context, access.Principal, oauthclient.Server) (Result, error),
) (zero Result, err error) {
	server, err := servers.ForOAuth(r.Context(), r.Principal, r.Param("server"))
	if err != nil {
		return zero, err
	}
	return call(r.Context(), r.Principal, server)
}

// oauthRoutes adds the forms that connect and disconnect a member's own account and the shared one.
func (s serverPages) oauthRoutes(overview, settings serverTab) {
	account := func(tab serverTab, path string,
		start func(context.Context, access.Principal, oauthclient.Server, string) (oauthclient.StartResult, error),
		revoke func(context.Context, access.Principal, oauthclient.Server) (oauthclient.RevokeResult, error),
	) {
		s.Post("/servers/{server}"+path+"/connect", func(r *Request) error {
			started, err := withServer(r, s.servers, func(ctx context.Context, p access.Principal, server oauthclient.Server) (oauthclient.StartResult, error) {
				return start(ctx, p, server, r.Session.ID)
			})
			if err != nil {
				return err
			}
			return r.RedirectExternal(started.AuthorizationURL)
		}, tab.show)
		tab.post(path+"/disconnect", func(r *Request, _ string) (string, error) {
			revoked, err := withServer(r, s.servers, revoke)
			if revoked.Deleted && !revoked.AtIssuer {
				return "Disconnected. The service did not confirm it (" + revoked.Reason + "), so withdraw Dewee's access there too.", err
			}
			return "Disconnected.", err
		})
	}
	account(overview, "/own", s.oauth.StartOwn, s.oauth.RevokeOwn)
	account(settings, "/shared", s.oauth.StartInSession, s.oauth.Revoke)
}

// ServerCallbackHandler serves the redirect URI for sign-ins to external servers. It needs no session.
func (d *Dashboard) ServerCallbackHandler(signIn *oauthclient.Service) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		// Hide the query from Public, which would refuse it if the issuer sent invalid text. The
		// OAuth client must get it in any case, to end the pending sign-in.
		query, stripped := req.URL.Query(), req.Clone(req.Context())
		stripped.URL.RawQuery = ""
		d.Public(func(r *Request) error { return finishServerSignIn(r, signIn, query) }).ServeHTTP(w, stripped)
	})
}

func finishServerSignIn(r *Request, signIn *oauthclient.Service, query url.Values) error {
	r.W.Header().Set("Referrer-Policy", "no-referrer") // the URL holds a code
	finished, err := signIn.Finish(r.Context(), query, r.Session.ID)
	var back string
	if workspace, lookupErr := r.Session.Workspace(finished.TenantID); finished.SameSession && lookupErr == nil {
		back = workspacePrefix + workspace.Slug + serverPath(finished.ServerName)
	}
	if err != nil {
		r.problem = r.clientError(err)
	} else if back != "" {
		return r.Redirect(back, "Connected to "+finished.ServerName+".")
	}
	return r.Render("server-callback", "Sign-in", struct{ Server, Back string }{finished.ServerName, back})
}
