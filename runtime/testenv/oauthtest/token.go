package oauthtest

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
)

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	unlock := i.lock()
	intercept := i.intercept
	unlock()
	if intercept != nil && intercept(w) {
		return
	}
	defer i.lock()()
	clientID, known := i.authenticate(r)
	if !known {
		writeError(w, "invalid_client")
		return
	}
	g := i.redeem(r.PostForm)
	switch {
	case g == nil || g.request.Get("client_id") != clientID:
		writeError(w, "invalid_grant")
	case r.PostForm.Get("resource") != g.request.Get("resource"):
		writeError(w, "invalid_target")
	default:
		g.access, g.refresh = i.newToken(g), i.newToken(g)
		writeJSON(w, http.StatusOK, map[string]any{
			"token_type": "Bearer", "access_token": g.access, "refresh_token": g.refresh,
			"expires_in": 3600, "scope": g.request.Get("scope"),
		})
	}
}

// redeem consumes a code or a refresh token and, if it was valid, returns its OAuth grant.
func (i *Issuer) redeem(form url.Values) *grant {
	var (
		g     *grant
		valid bool
	)
	switch code, refresh := form.Get("code"), form.Get("refresh_token"); form.Get("grant_type") {
	case "authorization_code":
		i.counts.Codes++
		challenge := sha256.Sum256([]byte(form.Get("code_verifier")))
		g = i.grants[code]
		valid = g != nil && g.code == code && form.Get("redirect_uri") == g.request.Get("redirect_uri") &&
			base64.RawURLEncoding.EncodeToString(challenge[:]) == g.request.Get("code_challenge")
	case "refresh_token":
		i.counts.Refreshes++
		g = i.grants[refresh]
		valid = g != nil && g.refresh == refresh
	}
	if g != nil {
		g.invalidate()
	}
	if !valid {
		return nil
	}
	return g
}

// authenticate accepts a client only with the authentication method that it registered.
func (i *Issuer) authenticate(r *http.Request) (clientID string, known bool) {
	method, id, secret := "none", r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	if user, password, basic := r.BasicAuth(); basic {
		method = "client_secret_basic"
		id, _ = url.QueryUnescape(user)
		secret, _ = url.QueryUnescape(password)
	} else if secret != "" {
		method = "client_secret_post"
	}
	c, known := i.clients[id]
	return id, known && c.AuthMethod == method && c.Secret == secret
}

func (i *Issuer) revoke(w http.ResponseWriter, r *http.Request) {
	defer i.lock()()
	if _, known := i.authenticate(r); !known {
		writeError(w, "invalid_client")
	} else if g := i.grants[r.PostFormValue("token")]; g != nil {
		i.counts.Revocations++
		g.invalidate()
	}
}

// introspect returns the authorization request behind an access token, or nil if the token is invalid.
func (i *Issuer) introspect(token string) url.Values {
	defer i.lock()()
	if g := i.grants[token]; g != nil && g.access == token {
		return g.request
	}
	return nil
}
