package dashboard

import (
	"encoding/base64"
	"net/http"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

const (
	sessionCookie   = "dewee_session"
	workspaceCookie = "dewee_workspace"
	noticeCookie    = "dewee_notice"
	oidcCookie      = "dewee_oidc"
)

func (d *Dashboard) isHTTPS() bool { return strings.HasPrefix(d.PublicURL, "https://") }

// cookieName adds the __Host- prefix over HTTPS, which stops a sibling domain from setting the cookie.
func (d *Dashboard) cookieName(name string) string {
	if d.isHTTPS() {
		return "__Host-" + name
	}
	return name
}

func (r *Request) cookie(name string) string {
	cookie, err := r.HTTP.Cookie(r.d.cookieName(name))
	if err != nil {
		return ""
	}
	value, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil || text.Check("", string(value)) != nil {
		return ""
	}
	return string(value)
}

// setCookie uses SameSite=Lax, not Strict, because users arrive from AI clients and identity providers.
func (r *Request) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(r.W, &http.Cookie{
		Name: r.d.cookieName(name), Value: base64.RawURLEncoding.EncodeToString([]byte(value)), MaxAge: int(lifetime.Seconds()),
		Path: "/", HttpOnly: true, Secure: r.d.isHTTPS(), SameSite: http.SameSiteLaxMode,
	})
}

// takeCookie reads a cookie and deletes it.
func (r *Request) takeCookie(name string) string {
	value := r.cookie(name)
	if value != "" {
		r.setCookie(name, "", -time.Second)
	}
	return value
}

func (r *Request) sessionSecret() access.Secret { return access.Secret(r.cookie(sessionCookie)) }
