// Package dashboard serves the pages that people open in a browser. Like the API
// it only translates: a page hands the member's principal to a feature, which
// decides what is allowed. Every page loads nothing from elsewhere, runs only
// the embedded script, escapes what it shows, and takes no form from another site.
//
// A page is a method that adds its routes, and a template of the same name.
// Its forms show stored values and nothing more. Post, Upload and Public read a
// form (body.go) and apply it once (once.go), Render puts back what a refused one
// held (refill.go), and static/drafts.js keeps what has not been sent.
package dashboard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/server/httpx"
)

// workspaces starts the path of every page in a workspace. With the workspace
// in the path, a form goes where its page came from, whatever other tabs do.
const workspaces = "/app/w/"

// Options are what every page needs.
type Options struct {
	DB        *db.DB
	PublicURL string
	Proxies   httpx.Proxies
	Gate      *limit.Gate
	Logger    *slog.Logger
}

// Dashboard serves everything under /app/. Each feature's pages are added by a method.
type Dashboard struct {
	Options

	accounts *account.Service // set by Accounts
	router   chi.Router
	forms    *http.CrossOriginProtection
	served   map[string]bool // the paths that Get has added
}

// Action answers a visit. It returns a fault to have it shown.
type Action = func(*Visit) error

// New returns a dashboard with no pages so far.
func New(options Options) (*Dashboard, error) {
	d := &Dashboard{Options: options, router: chi.NewRouter(), forms: http.NewCrossOriginProtection(), served: map[string]bool{}}
	d.router.NotFound(d.repeatable(d.elsewhere).ServeHTTP)
	d.router.MethodNotAllowed(d.repeatable(d.elsewhere).ServeHTTP)
	if options.PublicURL == "" {
		return d, nil
	}
	return d, d.forms.AddTrustedOrigin(options.PublicURL) // a proxy in front may rewrite Host
}

func (d *Dashboard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A fresh routing context, so that the outer router's "*" is not taken for a page's.
	d.router.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), chi.RouteCtxKey, nil)))
}

// Get adds a page to each workspace, for its members.
func (d *Dashboard) Get(pattern string, show Action) {
	d.served[pattern] = true
	d.inWorkspace(http.MethodGet, pattern, show)
}

// Post adds a form. If change fails, again shows the page with the fault and
// what was typed; without one, the fault gets a page to itself.
func (d *Dashboard) Post(pattern string, change, again Action) {
	d.post(pattern, formSize{bytes: maxForm}, change, again)
}

// Upload is Post for a form with files, which are held in memory.
func (d *Dashboard) Upload(pattern string, maxBytes int64, change, again Action) {
	d.post(pattern, formSize{bytes: maxBytes}, change, again)
}

// Editor is Post for a form with one very long field.
func (d *Dashboard) Editor(pattern, field string, maxBytes int64, change, again Action) {
	d.post(pattern, formSize{bytes: maxBytes, longField: field}, change, again)
}

func (d *Dashboard) post(pattern string, limit formSize, change, again Action) {
	d.inWorkspace(http.MethodPost, pattern, orAgain(func(v *Visit) error {
		if err := v.readMemberForm(limit); err != nil {
			return err
		}
		return once(change)(v)
	}, again))
}

func (d *Dashboard) inWorkspace(method, pattern string, action Action) {
	d.router.Method(method, workspaces+"{workspace}"+pattern, d.handler(func(v *Visit) error {
		if v.Session.LoginID == "" {
			return v.SignIn()
		}
		workspace, err := v.Session.Workspace(v.Param("workspace"))
		if err != nil {
			return err
		}
		v.enter(workspace)
		return limited(action)(v)
	}))
}

// Public is a page or a small form outside any workspace, for anyone.
func (d *Dashboard) Public(action Action) http.Handler {
	return d.repeatable(func(v *Visit) error {
		err := once(action)(v)
		if errors.Is(err, errOtherPerson) { // the person who is signed in now gets a page of their own
			return v.Redirect(cmp.Or(localPath(v.referringPage()), v.home()), sentence(err.Error()))
		}
		return err
	})
}

// repeatable is Public for an action that may as well run twice, such as signing in.
func (d *Dashboard) repeatable(action Action) http.Handler {
	return d.handler(func(v *Visit) error {
		if err := v.readForm(formSize{bytes: maxSmallForm}); err != nil {
			return err
		}
		return action(v)
	})
}

// handler is what every request passes: the cross-site check, then the session.
func (d *Dashboard) handler(action Action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &Visit{W: w, R: r, d: d, area: areaOf(r.URL.Path), form: r.URL.Query()}
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin") // some URLs hold a one-time code
		err := v.admit()
		if err == nil {
			err = action(v)
		}
		if err != nil {
			v.fail(err)
		}
	})
}

func (v *Visit) admit() (err error) {
	if v.d.forms.Check(v.R) != nil {
		return fault.Forbidden("this form was sent from another site, so nothing was done")
	}
	if err := httpx.CheckText(v.R); err != nil {
		return err
	}
	v.Session, err = v.d.accounts.Session(v.Context(), v.sessionSecret())
	return err
}

// orAgain shows a form's page again when its change is refused.
func orAgain(change, again Action) Action {
	return func(v *Visit) error {
		err := change(v)
		if err == nil || again == nil || errors.Is(err, errOtherPerson) {
			return err
		}
		v.problem = v.explain(err)
		if again(v) != nil {
			return v.problem
		}
		return nil
	}
}

// pageFor returns a workspace's page at an address. For an address that only takes
// a form, it is the nearest page above. It is empty for any other address.
func (d *Dashboard) pageFor(address *url.URL) string {
	for page := address.EscapedPath(); strings.HasPrefix(page, workspaces); page = page[:strings.LastIndex(page, "/")] {
		if d.router.Match(chi.NewRouteContext(), http.MethodGet, page) {
			return strings.TrimSuffix(page+"?"+address.RawQuery, "?")
		}
	}
	return ""
}

// elsewhere answers the paths that have no page. One that only leaves out the
// workspace, such as /app/keys, leads into the last one used.
func (d *Dashboard) elsewhere(v *Visit) error {
	path := strings.TrimPrefix(v.R.URL.Path, "/app")
	slug, bare := strings.CutPrefix(v.R.URL.Path, workspaces)
	switch {
	case v.R.Method != http.MethodGet:
	case bare && slug != "" && !strings.Contains(slug, "/"):
		return v.Redirect(workspaces+url.PathEscape(slug)+"/", "")
	case d.served[path] && v.Session.LoginID == "":
		return v.SignIn()
	case d.served[path]:
		return v.Redirect((&url.URL{Path: workspaces + v.lastWorkspace().Slug + path, RawQuery: v.R.URL.RawQuery}).String(), "")
	}
	if !httpx.Accepts(v.R, "text/html") {
		httpx.NotFound(v.W, v.R) // a program gets the answer that it would on any other path
		return nil
	}
	return fault.NotFound("there is no page at this address")
}
