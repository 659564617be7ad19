package harness

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
)

// OAuthOn is the setting that turns the authorization server on.
func OAuthOn() Env { return Env{"GOCLAW_MCP_PUBLIC_OAUTH_ENABLED": "1"} }

// Params are query or form parameters. A parameter with an empty value is omitted.
type Params map[string]string

func (p Params) encode(changes Params) string {
	merged, values := maps.Clone(p), url.Values{}
	maps.Copy(merged, changes)
	for name, value := range merged {
		if value != "" {
			values.Set(name, value)
		}
	}
	return values.Encode()
}

// App is an OAuth client that builds its requests without a library.
type App struct {
	Client Client `json:"-"`
	ID     string `json:"client_id"`
	Secret string `json:"client_secret"`
	// RedirectURIs are the registered URIs. Requests use the first.
	RedirectURIs []string `json:"redirect_uris"`
}

// RegisterApp registers a public client. With no redirect URIs, it registers one on localhost.
func (c Client) RegisterApp(name string, redirectURIs ...string) App {
	c.tb.Helper()
	if len(redirectURIs) == 0 {
		redirectURIs = []string{"http://localhost/callback"}
	}
	app := App{Client: c}
	c.Post("/oauth/register", Object{"client_name": name, "redirect_uris": redirectURIs}).Want(http.StatusCreated).Decode(&app)
	return app
}

// At returns a copy that sends to another origin, such as a single runtime's.
func (a App) At(origin string) App {
	a.Client = a.Client.At(origin)
	return a
}

// Flow is one authorization request.
type Flow struct {
	// Path is where the app sends the browser.
	Path            string
	State, Verifier string

	app App
}

// Begin builds a valid authorization request with no resource or scope, then applies changes.
func (a App) Begin(changes Params) Flow {
	flow := Flow{State: rand.Text() + " &=é", Verifier: rand.Text() + rand.Text(), app: a}
	challenge := sha256.Sum256([]byte(flow.Verifier))
	flow.Path = "/oauth/authorize?" + Params{
		"response_type": "code", "client_id": a.ID, "redirect_uri": a.RedirectURIs[0], "state": flow.State,
		"code_challenge": base64.RawURLEncoding.EncodeToString(challenge[:]), "code_challenge_method": "S256",
	}.encode(changes)
	return flow
}

// Answer submits the consent form for the visitor's workspace, with these boxes checked.
func (f Flow) Answer(visitor Visitor, decision string, checked ...string) *Response {
	visitor.tb.Helper()
	return visitor.PostForm(f.Path, url.Values{"decision": {decision}, "workspace": {visitor.Base[len("/app/w/"):]}, "allow": checked})
}

// Allow gives consent and returns the authorization code.
func (f Flow) Allow(visitor Visitor, checked ...string) string {
	visitor.tb.Helper()
	return f.Answer(visitor, "allow", checked...).Redirected().Query().Get("code")
}

// Exchange sends an authorization code to the token endpoint.
func (f Flow) Exchange(code string, changes Params) *Response {
	f.app.Client.tb.Helper()
	return f.app.Call("/oauth/token", Params{"grant_type": "authorization_code", "code": code, "code_verifier": f.Verifier}, changes)
}

// Connect runs the whole flow as the visitor, for an endpoint such as "/mcp/server".
func (a App) Connect(visitor Visitor, endpoint string, checked ...string) Tokens {
	a.Client.tb.Helper()
	resource := Params{"resource": visitor.origin + endpoint}
	flow := a.Begin(resource)
	return flow.Exchange(flow.Allow(visitor, checked...), resource).Tokens()
}

// Refresh sends a refresh token to the token endpoint.
func (a App) Refresh(token string, changes Params) *Response {
	a.Client.tb.Helper()
	return a.Call("/oauth/token", Params{"grant_type": "refresh_token", "refresh_token": token}, changes)
}

// Call posts a form with the app's id and secret.
func (a App) Call(path string, form, changes Params) *Response {
	a.Client.tb.Helper()
	params := Params{"client_id": a.ID, "client_secret": a.Secret}
	maps.Copy(params, form)
	return a.Client.With("Content-Type", "application/x-www-form-urlencoded").Post(path, params.encode(changes))
}

// Tokens is the token endpoint's response.
type Tokens struct {
	Access    string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int    `json:"expires_in"`
	Refresh   string `json:"refresh_token"`
	Scope     string `json:"scope"`
}

// Tokens decodes a token response. It stops the test unless the status is 200.
func (r *Response) Tokens() (tokens Tokens) {
	r.tb.Helper()
	r.Want(http.StatusOK).Decode(&tokens)
	return tokens
}

// Redirected returns the Location header. It stops the test unless the status is 303.
func (r *Response) Redirected() *url.URL {
	r.tb.Helper()
	to, err := url.Parse(r.Want(http.StatusSeeOther).Header.Get("Location"))
	if err != nil {
		r.tb.Fatal(err)
	}
	return to
}
