package harness

import (
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
)

// The first owner's name, and the password of every login that the harness makes.
const (
	OwnerName = "owner@example.test"
	Password  = "correct horse battery"
)

// Visitor acts as a browser that does not render: it keeps cookies and follows redirects within the
// instance. The embedded Client's methods, such as Get and Do, follow no redirects.
type Visitor struct {
	Client

	// Base is the path prefix of the visitor's workspace pages.
	Base string
}

// Visitor returns a browser that is signed out.
func (in *Instance) Visitor() Visitor { return in.Client().Visitor() }

// Visitor returns a browser that is signed out, and sends this client's headers.
func (c Client) Visitor() Visitor {
	c.jar, _ = cookiejar.New(nil) // never fails
	return Visitor{Client: c.With("Accept", "text/html"), Base: "/app/w/default"}
}

// Owner claims the instance, and returns the owner's browser.
func (in *Instance) Owner() Visitor {
	in.tb.Helper()
	owner := in.Visitor()
	owner.PostForm("/app/claim", url.Values{"token": {in.Token}, "user_id": {OwnerName}, "password": {Password}}).OK()
	return owner
}

// SignedIn invites a person into the default workspace, and returns their browser.
func (in *Instance) SignedIn(user, role string) Visitor {
	in.tb.Helper()
	return in.SignedInTo("default", user, role)
}

// SignedInTo is SignedIn for the workspace with this slug.
func (in *Instance) SignedInTo(tenant, user, role string) Visitor {
	in.tb.Helper()
	visitor := in.Visitor()
	visitor.Base = "/app/w/" + tenant
	visitor.UseLink(in.Operator().In(tenant).Invite(user, role), Password).OK()
	return visitor
}

// Invite returns the link of a new invitation.
func (c Client) Invite(user, role string) string {
	c.tb.Helper()
	var link struct{ URL string }
	c.Post("/v1/invitations", Object{"user_id": user, "role": role}).OK().Decode(&link)
	return link.URL
}

// UseLink sets a password through an invitation or a reset link.
func (v Visitor) UseLink(link, password string) *Response {
	v.tb.Helper()
	to, err := url.Parse(link)
	if err != nil {
		v.tb.Fatal(err)
	}
	return v.PostForm(to.Path, url.Values{"code": {to.Query().Get("code")}, "password": {password}})
}

// SignIn sends the sign-in form.
func (v Visitor) SignIn(user, password string) *Response {
	v.tb.Helper()
	return v.PostForm("/app/sign-in", url.Values{"user_id": {user}, "password": {password}})
}

// Page opens a page of the workspace, such as "/keys".
func (v Visitor) Page(path string) *Response {
	v.tb.Helper()
	return v.Visit(v.Base + path)
}

// Submit posts a form to a path under the workspace.
func (v Visitor) Submit(path string, form url.Values) *Response {
	v.tb.Helper()
	return v.PostForm(v.Base+path, form)
}

// Visit opens a path or a URL of the instance.
func (v Visitor) Visit(path string) *Response {
	v.tb.Helper()
	return v.Follow(v.Get(strings.TrimPrefix(path, v.origin)))
}

// PostForm sends a form to a path of the instance.
func (v Visitor) PostForm(path string, form url.Values) *Response {
	v.tb.Helper()
	return v.Follow(v.With("Content-Type", "application/x-www-form-urlencoded").Post(path, form.Encode()))
}

// Follow follows redirects for as long as they stay in the instance.
func (v Visitor) Follow(response *Response) *Response {
	v.tb.Helper()
	for range 10 {
		to := strings.TrimPrefix(response.Header.Get("Location"), v.origin)
		if response.Status != http.StatusSeeOther && response.Status != http.StatusFound || !strings.HasPrefix(to, "/") || strings.HasPrefix(to, "//") {
			return response
		}
		response = v.Get(to)
	}
	v.tb.Fatalf("%s redirects without end", response.Path)
	return nil
}

var markupPattern = regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>|<[^>]*>`)

// Text returns the page's text without markup, with single spaces between words and elements.
func (r *Response) Text() string {
	return strings.Join(strings.Fields(html.UnescapeString(markupPattern.ReplaceAllString(r.Body, " "))), " ")
}

// Shows fails the test unless the page's text contains each of texts.
func (r *Response) Shows(texts ...string) *Response {
	r.tb.Helper()
	for _, text := range texts {
		if !strings.Contains(r.Text(), text) {
			r.tb.Errorf("%s does not show %q: %.3000s", r.Path, text, r.Text())
		}
	}
	return r
}

// Lacks fails the test if the page's text or its HTML contains any of texts.
func (r *Response) Lacks(texts ...string) *Response {
	r.tb.Helper()
	for _, text := range texts {
		if strings.Contains(r.Text(), text) || strings.Contains(r.Body, text) {
			r.tb.Errorf("%s has %q: %.3000s", r.Path, text, r.Text())
		}
	}
	return r
}
