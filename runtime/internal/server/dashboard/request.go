package dashboard

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard/htmlform"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

const pageSize = 50

var (
	errSignedOut       = fault.New(fault.KindUnauthenticated, "signed_out", "your session had ended, so that was not done. Sign in, and send it again")
	errSignedOutUnsent = fault.New(fault.KindUnauthenticated, "signed_out",
		"your session had ended, so that was not done. To keep what you typed, sign in from another tab, and then reload this one")
)

// Visit is one request from a browser, and its answer.
type Visit struct {
	W http.ResponseWriter
	R *http.Request

	// Session is zero if the browser is signed out.
	Session account.Session
	// Workspace, Principal and Base are zero outside a workspace.
	Workspace account.Workspace
	Principal access.Principal
	Base      string // starts the paths of the workspace's pages

	d          *Dashboard
	area       string     // /app or /oauth, under which the sign-in pages are
	form       url.Values // the query, and over it what was posted
	uploads    []uploadedFile
	answer     answer              // so far
	longTexts  []htmlform.LongText // of the page being rendered
	problem    *fault.Error        // why the form that was sent is shown again
	formLeaves bool                // the page's form is answered by a redirect to an app
}

func (v *Visit) enter(workspace account.Workspace) {
	v.Workspace, v.Principal, v.Base = workspace, workspace.Principal(), workspaces+workspace.Slug
	if v.cookie(workspaceCookie) != workspace.Slug {
		v.setCookie(workspaceCookie, workspace.Slug, account.SessionLifetime)
	}
}

// lastWorkspace is the one that this signed-in browser used last, or else its first.
func (v *Visit) lastWorkspace() account.Workspace {
	if workspace, err := v.Session.Workspace(v.cookie(workspaceCookie)); err == nil {
		return workspace
	}
	return v.Session.Workspaces[0]
}

// Context ends when the browser goes away.
func (v *Visit) Context() context.Context { return v.R.Context() }

// Param is a part of the path, decoded.
func (v *Visit) Param(name string) string {
	value := chi.URLParam(v.R, name)
	if v.R.URL.RawPath != "" { // chi then routes by the path as it was sent
		value, _ = url.PathUnescape(value)
	}
	return value
}

// Page is the part of a list that the visit asks for.
func (v *Visit) Page() db.Page { return db.Page{Cursor: v.Field("cursor"), Limit: pageSize} }

// hasConsole reports whether the gateway that the browser came through routes /app/.
func (v *Visit) hasConsole() bool { return v.R.Header.Get("X-Forwarded-Console") != "off" }

// home is where a visit goes on to, if it has nowhere else.
func (v *Visit) home() string {
	if v.hasConsole() {
		return "/app/" // leads to the first page of the last workspace used
	}
	return "/mcp"
}

func (v *Visit) address() string { return v.d.Proxies.CallerAddress(v.R) }

// Done ends a change by going to a page of the workspace, which shows the notice once.
func (v *Visit) Done(path, notice string) error { return v.Redirect(v.Base+path, notice) }

// finish is Done, unless the change failed.
func (v *Visit) finish(err error, path, notice string) error {
	if err != nil {
		return err
	}
	return v.Done(path, notice)
}

// errorOf drops the result of a change whose page reads it again anyway.
func errorOf[Result any](_ Result, err error) error { return err }

// Redirect is Done for any path of this instance.
func (v *Visit) Redirect(path, notice string) error {
	if notice != "" {
		v.setCookie(noticeCookie, text.Clip(notice, 1000), time.Minute)
	}
	v.answer.Location, v.answer.Notice = path, notice
	v.W.Header().Set("Location", path)
	switch {
	case !v.scripted():
		v.W.WriteHeader(http.StatusSeeOther)
	case v.problem != nil:
		v.W.WriteHeader(httpx.Status(v.problem.Kind))
	default:
		v.W.WriteHeader(http.StatusNoContent)
	}
	return nil
}

// scripted reports whether the page's script sent the form. It goes to a Location
// by itself, since a redirect that fetch followed would use up the notice.
func (v *Visit) scripted() bool { return v.R.Header.Get("X-Requested-With") == "fetch" }

// SignIn sends the browser to sign in, and then back to the page that it was on.
func (v *Visit) SignIn() error {
	next, notice := v.R.URL.RequestURI(), ""
	if v.R.Method == http.MethodPost {
		v.problem = errSignedOut
		next, notice = v.referringPage(), sentence(errSignedOut.Message)
	}
	next = cmp.Or(localPath(next), v.home())
	if v.R.Method == http.MethodPost && v.R.Header.Get("Sec-Fetch-Mode") == "navigate" && v.area == "/app" {
		// With no script to keep the typed text, only this request holds it, and a redirect would drop it.
		v.form.Set("next", next)
		v.problem = errSignedOutUnsent
		return v.d.showSignIn(v)
	}
	return v.Redirect(v.area+"/sign-in?"+url.Values{"next": {next}}.Encode(), notice)
}

// referringPage is the page that a form was sent from, if the browser says.
func (v *Visit) referringPage() string {
	from, err := url.Parse(v.R.Referer())
	if err != nil {
		return ""
	}
	return cmp.Or(v.d.pageFor(from), from.RequestURI())
}

// areaOf keeps a visit under /oauth/ there, since the gateway may not route /app/.
func areaOf(path string) string {
	if strings.HasPrefix(path, "/oauth/") {
		return "/oauth"
	}
	return "/app"
}

// localPath returns a path that no browser takes for another site, or else nothing.
func localPath(typed string) string {
	if !strings.HasPrefix(typed, "/") || strings.HasPrefix(typed, "//") || strings.Contains(typed, `\`) || text.CheckLine("", typed, 8000) != nil {
		return ""
	}
	return typed
}

// Leave goes on to another site. After a form, the page's policy would stop a redirect there.
func (v *Visit) Leave(address string) error {
	to, err := url.Parse(address)
	if err != nil || to.Scheme != "https" && to.Scheme != "http" {
		return fault.Invalid("that is not the address of a web page")
	}
	if v.scripted() {
		return v.Redirect(to.String(), "")
	}
	v.W.Header().Set("Refresh", "0; url="+to.String())
	return v.Render("leave", "Continue", to)
}

func (v *Visit) explain(err error) *fault.Error {
	told, expected := db.Explain(err)
	_, fromProvider := errors.AsType[*account.ProviderError](err)
	if (fromProvider || !expected) && !errors.Is(err, context.Canceled) {
		v.d.Logger.ErrorContext(v.Context(), "dashboard request failed", "error", err)
	}
	return told
}

// fail gives a fault a page to itself.
func (v *Visit) fail(err error) {
	v.problem = v.explain(err)
	title := "That did not work"
	switch v.problem.Kind {
	case fault.KindNotFound:
		title = "Not found"
	case fault.KindForbidden:
		title = "Not allowed"
	}
	if err := v.Render("fault", title, nil); err != nil {
		http.Error(v.W, v.explain(err).Message, http.StatusInternalServerError)
	}
}
