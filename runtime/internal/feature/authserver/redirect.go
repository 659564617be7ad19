package authserver

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
)

const (
	maxRedirectURIs = 16
	maxURILength    = 1024
)

var (
	// uriText is what RFC 3986 allows, less the fragment. Browsers read other
	// characters differently from us, and a name outside ASCII can imitate another.
	uriText  = regexp.MustCompile(`^[\w.~%!$&'()*+,;=:@/?\[\]-]+$`)
	hostText = regexp.MustCompile(`^[\w.:-]+$`)
	// browserSchemes are handled by the browser itself, and so lead to no app.
	browserSchemes = []string{
		"javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "intent", "ftp", "ws", "wss",
	}
)

// IsURIText reports whether s is short and holds only a URI's own characters, so
// that it can stand in a quoted header parameter as it is.
func IsURIText(s string) bool { return len(s) <= maxURILength && uriText.MatchString(s) }

// checkRedirect accepts the places where a code may be sent: HTTPS, this
// computer, and the scheme of an app.
func checkRedirect(raw string) error {
	u, err := url.Parse(raw)
	why := ""
	switch {
	case err != nil || !IsURIText(raw) || u.Scheme == "" || u.User != nil:
		why = "must be an absolute URI of at most 1024 ASCII characters, with no fragment or user name"
	case slices.Contains(browserSchemes, u.Scheme):
		why = "has a scheme that leads to no app"
	case u.Scheme == "https" && !hostText.MatchString(u.Hostname()):
		why = "needs a host name, with no wildcard"
	case u.Scheme == "http" && !isLoopback(u):
		why = "must use https, unless it leads to localhost"
	default:
		return nil
	}
	return refuse(CodeInvalidRedirect, "the redirect URI %.200q %s", raw, why)
}

func isLoopback(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && egress.IsLoopback(u.Hostname())
}

// withoutLoopbackPort is the form in which redirect URIs are compared: exact, but
// for the port that a native app learns only when it starts (RFC 8252, 7.3).
func withoutLoopbackPort(raw string) string {
	u, err := url.Parse(raw)
	if err != nil || !isLoopback(u) || u.Port() == "" {
		return raw
	}
	return strings.Replace(raw, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
}

// redirectFor returns where to answer a request that named this redirect URI, or none.
func (c Client) redirectFor(asked string) (string, error) {
	if asked == "" && len(c.RedirectURIs) == 1 {
		return c.RedirectURIs[0], nil
	}
	matches := func(registered string) bool { return withoutLoopbackPort(registered) == withoutLoopbackPort(asked) }
	if !slices.ContainsFunc(c.RedirectURIs, matches) {
		return "", refuse(CodeInvalidRedirect, "the app has not registered the redirect URI %.200q", asked)
	}
	return asked, nil
}

// destination names a redirect URI as a person can judge it.
func destination(redirectURI string) string {
	u, _ := url.Parse(redirectURI) // it has passed checkRedirect
	if u.Scheme == "http" || u.Scheme == "https" {
		return u.Host
	}
	return u.Scheme + "://" + u.Host
}
