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
	// uriPattern matches the characters that RFC 3986 allows, except for #. Browsers parse other
	// characters differently from net/url, and a non-ASCII host name can imitate another.
	uriPattern  = regexp.MustCompile(`^[\w.~%!$&'()*+,;=:@/?\[\]-]+$`)
	hostPattern = regexp.MustCompile(`^[\w.:-]+$`)
	// browserSchemes are handled by the browser itself, so they cannot belong to a native app.
	browserSchemes = []string{
		"javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "intent", "ftp", "ws", "wss",
	}
)

// IsURIText reports whether s is short and has only URI characters, so a quoted header value can hold it.
func IsURIText(s string) bool { return len(s) <= maxURILength && uriPattern.MatchString(s) }

func checkRedirects(uris []string) error {
	if len(uris) == 0 || len(uris) > maxRedirectURIs {
		return oauthError(CodeInvalidRedirect, "a client needs 1 to %d redirect URIs", maxRedirectURIs)
	}
	for _, uri := range uris {
		if err := checkRedirect(uri); err != nil {
			return err
		}
	}
	return nil
}

// checkRedirect accepts a redirect URI that uses HTTPS, HTTP on loopback, or a native app's own scheme.
func checkRedirect(raw string) error {
	u, err := url.Parse(raw)
	reason := ""
	switch {
	case err != nil || !IsURIText(raw) || u.Scheme == "" || u.User != nil:
		reason = "must be an absolute URI of at most 1024 ASCII characters, with no fragment or user name"
	case slices.Contains(browserSchemes, u.Scheme):
		reason = "has a scheme that leads to no app"
	case u.Scheme == "https" && !hostPattern.MatchString(u.Hostname()):
		reason = "needs a host name, with no wildcard"
	case u.Scheme == "http" && !isLoopback(u):
		reason = "must use https, unless it leads to localhost"
	default:
		return nil
	}
	return oauthError(CodeInvalidRedirect, "the redirect URI %.200q %s", raw, reason)
}

func isLoopback(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && egress.IsLoopback(u.Hostname())
}

// withoutLoopbackPort normalizes a redirect URI for comparison. URIs must match exactly, except for
// the port on loopback, which a native app chooses at run time (RFC 8252, 7.3).
func withoutLoopbackPort(raw string) string {
	u, err := url.Parse(raw)
	if err != nil || !isLoopback(u) || u.Port() == "" {
		return raw
	}
	return strings.Replace(raw, u.Host, strings.TrimSuffix(u.Host, ":"+u.Port()), 1)
}

// resolveRedirect checks that the requested redirect URI is registered, and returns it. A client
// with only one redirect URI may omit it.
func (c Client) resolveRedirect(requested string) (string, error) {
	if requested == "" && len(c.RedirectURIs) == 1 {
		return c.RedirectURIs[0], nil
	}
	matches := func(registered string) bool { return withoutLoopbackPort(registered) == withoutLoopbackPort(requested) }
	if !slices.ContainsFunc(c.RedirectURIs, matches) {
		return "", oauthError(CodeInvalidRedirect, "the app has not registered the redirect URI %.200q", requested)
	}
	return requested, nil
}

// destination returns the part of a URI that users are shown: its host, with the scheme unless that is HTTP(S).
func destination(redirectURI string) string {
	u, _ := url.Parse(redirectURI) // checkRedirect or fetchClient has validated it
	if u.Scheme == "http" || u.Scheme == "https" {
		return u.Host
	}
	return u.Scheme + "://" + u.Host
}
