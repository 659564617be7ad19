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

// A permission is a scope in words for the person who gives it.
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

// consent is a request as it is put to one person.
type consent struct {
	*authserver.Request

	Workspaces      []account.Workspace
	Given, Optional []permission
	Chosen          string // the slug of the workspace to offer first
	Self            string // this page, to come back to
}

// Link is Refusal for a page. Package grant has checked its scheme, which may be an app's.
func (c consent) Link() template.URL { return template.URL(c.Refusal()) }

// Consent is the authorization endpoint. It asks every time: anyone can use a
// public client's id, so an earlier yes proves nothing about who asks now.
func (d *Dashboard) Consent(grants *authserver.Service) http.Handler {
	return d.Public(func(v *Visit) error {
		query, err := authserver.Parameters(v.R.URL.RawQuery)
		if err != nil {
			return err
		}
		signedIn := v.Session.LoginID != ""
		if !signedIn && authserver.IsDocument(query.Get("client_id")) {
			return v.SignIn() // a stranger cannot make this instance fetch a URL
		}
		request, err := grants.ReadRequest(v.Context(), query)
		switch {
		case err != nil:
			return err
		case request.Problem != nil && sendsBack(v, request):
			return v.Redirect(request.Refusal(), "")
		case request.Problem != nil:
			v.problem = request.Problem
			return v.Render("consent-refused", "The app's request is not valid", consent{Request: request})
		case !signedIn:
			return v.SignIn()
		}
		ask := func(v *Visit) error { return askConsent(v, request) }
		if v.R.Method != http.MethodPost {
			return ask(v)
		}
		return orAgain(func(v *Visit) error { return decide(v, grants, request) }, ask)(v)
	})
}

// sendsBack reports whether a faulty request goes back to its client unasked. That
// of a document may come straight from the sign-in form, whose policy would stop it.
func sendsBack(v *Visit, request *authserver.Request) bool {
	return !authserver.IsDocument(request.Client.ID) &&
		slices.ContainsFunc(v.Session.Workspaces, func(w account.Workspace) bool { return request.SafeToRedirect(w.ID) })
}

func askConsent(v *Visit, request *authserver.Request) error {
	page := consent{Request: request, Given: permissionsIn(request.Required), Self: v.R.URL.RequestURI()}
	page.Chosen = v.lastWorkspace().Slug
	var mostAllowed access.Scopes
	for _, workspace := range v.Session.Workspaces {
		if request.Client.Serves(workspace.ID) {
			page.Workspaces = append(page.Workspaces, workspace)
			mostAllowed |= workspace.Role.Scopes()
		}
	}
	if len(page.Workspaces) == 0 {
		return fault.Forbidden("this app is registered for a workspace that %s is not a member of", v.Session.Name)
	}
	page.Optional = permissionsIn(request.Optional & mostAllowed)
	v.formLeaves = true
	return v.Render("consent", "Connect "+request.Client.Name, page)
}

// decide reads the posted fields alone: the query is the client's to write.
func decide(v *Visit, grants *authserver.Service, request *authserver.Request) error {
	answers := v.R.PostForm
	if answers.Get("decision") != "allow" {
		return v.Redirect(request.Refusal(), "")
	}
	if shown := answers.Get("expected_request"); shown != "" && shown != request.Fingerprint() {
		return v.Redirect(v.R.URL.RequestURI(), "The app's request has changed since the page was shown, so nothing was allowed. Read it again.")
	}
	p, err := v.Session.Principal(answers.Get("workspace"))
	if err != nil {
		return err
	}
	chosen, err := access.ParseScopes(answers["allow"])
	if err != nil {
		return err
	}
	back, err := grants.Allow(v.Context(), p, request, chosen)
	if err != nil {
		return err
	}
	return v.Redirect(back, "")
}
