package dashboard

import (
	"html/template"
	"net/http"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
)

// A permission describes a scope to the user who is asked to allow it.
type permission struct {
	Scope       access.Scopes
	Title, Text string
}

var permissions = []permission{
	{access.ToolsRead, "Search and read", "Shared memory, your personal notes, skills, workflows and the web."},
	{access.ToolsWrite, "Draft workflows", "Create and edit drafts. It cannot publish or run them."},
	{access.WorkspaceRead, "Read the workspace", "Agents, memory, your personal notes, skills, workflows, external servers, traces and usage."},
	{access.WorkspaceMemory, "Keep your notes", "Write and delete your own personal notes."},
	{access.WorkspaceConfigure, "Change the workspace", "Edit agents, shared memory and skills, for everyone."},
}

func permissionsIn(scopes access.Scopes) []permission {
	return slices.DeleteFunc(slices.Clone(permissions), func(p permission) bool { return !scopes.Has(p.Scope) })
}

// consentPage is an authorization request as one user sees it.
type consentPage struct {
	*authserver.Request

	Workspaces          []account.Workspace
	Mandatory, Optional []permission
	Selected            string // the slug of the preselected workspace
	SelfURL             string // this page, to return to after switching users
}

// BackURL returns the URL that tells the client its request was refused. It bypasses the template's
// URL filter, because an app may have a custom scheme. Package authserver has validated the scheme.
func (c consentPage) BackURL() template.URL { return template.URL(c.ErrorRedirectURL()) }

// ConsentHandler serves the OAuth authorization endpoint. It asks the user every time: anyone can use a
// public client's id, so an earlier approval proves nothing about who is asking now.
func (d *Dashboard) ConsentHandler(authServer *authserver.Service) http.Handler {
	return d.Public(func(r *Request) error {
		query, err := authserver.ParseParameters(r.HTTP.URL.RawQuery)
		if err != nil {
			return err
		}
		signedIn := r.Session.LoginID != ""
		if !signedIn && authserver.IsMetadataURL(query.Get("client_id")) {
			return r.RedirectToSignIn() // only a signed-in user may make ValidateRequest fetch a URL
		}
		authReq, err := authServer.ValidateRequest(r.Context(), query)
		switch {
		case err != nil:
			return err
		case authReq.Problem != nil && canRedirectError(r, authReq):
			return r.Redirect(authReq.ErrorRedirectURL(), "")
		case authReq.Problem != nil:
			r.problem = authReq.Problem
			return r.Render("consent-refused", "The app's request is not valid", consentPage{Request: authReq})
		case !signedIn:
			return r.RedirectToSignIn()
		}
		ask := func(r *Request) error { return showConsent(r, authReq) }
		if r.HTTP.Method != http.MethodPost {
			return ask(r)
		}
		return withRedisplay(func(r *Request) error { return submitConsent(r, authServer, authReq) }, ask)(r)
	})
}

// canRedirectError reports whether an invalid request may be redirected to its client without a click. It is false
// for a client with a metadata document. Such a request may first be validated just after the user submits the
// sign-in form, and the sign-in page's CSP (form-action 'self') would make the browser block the redirect.
func canRedirectError(r *Request, authReq *authserver.Request) bool {
	return !authserver.IsMetadataURL(authReq.Client.ID) &&
		slices.ContainsFunc(r.Session.Workspaces, func(w account.Workspace) bool { return authReq.SafeToRedirect(w.ID) })
}

func showConsent(r *Request, authReq *authserver.Request) error {
	page := consentPage{Request: authReq, Mandatory: permissionsIn(authReq.Required), SelfURL: r.HTTP.URL.RequestURI()}
	page.Selected = r.lastWorkspace().Slug
	var roleScopes access.Scopes
	for _, workspace := range r.Session.Workspaces {
		if authReq.Client.AllowsTenant(workspace.ID) {
			page.Workspaces = append(page.Workspaces, workspace)
			roleScopes |= workspace.Role.Scopes()
		}
	}
	if len(page.Workspaces) == 0 {
		return fault.Forbidden("this app is registered for a workspace that %s is not a member of", r.Session.Name)
	}
	page.Optional = permissionsIn(authReq.Optional & roleScopes)
	r.allowExternalRedirect = true
	return r.Render("consent", "Connect "+authReq.Client.Name, page)
}

// submitConsent applies the user's decision. It reads only posted fields: the client controls the query.
func submitConsent(r *Request, authServer *authserver.Service, authReq *authserver.Request) error {
	posted := r.HTTP.PostForm
	if posted.Get("decision") != "allow" {
		return r.Redirect(authReq.ErrorRedirectURL(), "")
	}
	if shown := posted.Get("expected_request"); shown != "" && shown != authReq.Fingerprint() {
		return r.Redirect(r.HTTP.URL.RequestURI(), "The app's request has changed since the page was shown, so nothing was allowed. Read it again.")
	}
	p, err := r.Session.Principal(posted.Get("workspace"))
	if err != nil {
		return err
	}
	chosen, err := access.ParseScopes(posted["allow"])
	if err != nil {
		return err
	}
	callback, err := authServer.Allow(r.Context(), p, authReq, chosen)
	if err != nil {
		return err
	}
	return r.Redirect(callback, "")
}
