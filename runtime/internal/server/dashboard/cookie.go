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

func (d *Dashboard) secure() bool { return strings.HasPrefix(d.PublicURL, "https://") }

// cookieName has, over HTTPS, the prefix that keeps a neighbouring domain from setting the cookie.
func (d *Dashboard) cookieName(name string) string {
	if d.secure() {
		return "__Host-" + name
	}
	return name
}

func (v *Visit) cookie(name string) string {
	cookie, err := v.R.Cookie(v.d.cookieName(name))
	if err != nil {
		return ""
	}
	value, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil || text.Check("", string(value)) != nil {
		return ""
	}
	return string(value)
}

// setCookie is Lax, not Strict, because people arrive from AI clients and identity providers.
func (v *Visit) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(v.W, &http.Cookie{
		Name: v.d.cookieName(name), Value: base64.RawURLEncoding.EncodeToString([]byte(value)), MaxAge: int(lifetime.Seconds()),
		Path: "/", HttpOnly: true, Secure: v.d.secure(), SameSite: http.SameSiteLaxMode,
	})
}

// takeCookie reads a cookie and deletes it.
func (v *Visit) takeCookie(name string) string {
	value := v.cookie(name)
	if value != "" {
		v.setCookie(name, "", -time.Second)
	}
	return value
}

func (v *Visit) sessionSecret() access.Secret { return access.Secret(v.cookie(sessionCookie)) }
