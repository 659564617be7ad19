package caddymodule

import (
	"net/url"
	"strings"
)

const resourceMetadataPath = "/.well-known/oauth-protected-resource"

// decodeRounds is how many layers of percent-encoding are searched for a dot
// segment. The runtime decodes once; the others are a margin.
const decodeRounds = 3

// route reports whether a request target, exactly as the client sent it, should go to the runtime.
// If so, it returns the path and query to send, unchanged.
//
// Caddy's path matchers cannot do this job: they test a decoded, cleaned and
// lower-cased copy of the path, and then the original is forwarded.
func route(requestTarget string, console bool) (target string, ok bool) {
	target = originForm(requestTarget)
	if strings.ContainsFunc(target, breaksRequestLine) {
		return "", false
	}
	path, _, _ := strings.Cut(target, "?")
	return target, isRouted(path, console)
}

func isRouted(path string, console bool) bool {
	switch path {
	case "/mcp/server", "/mcp", "/mcp/workspace", resourceMetadataPath,
		"/health", "/.well-known/oauth-authorization-server":
		return true
	case "/":
		return console
	}
	if resource, ok := strings.CutPrefix(path, resourceMetadataPath+"/"); ok {
		return hasPlainSegments(resource)
	}
	hasRoutedPrefix := strings.HasPrefix(path, "/oauth/") ||
		console && (strings.HasPrefix(path, "/app/") || strings.HasPrefix(path, "/v1/"))
	return hasRoutedPrefix && staysUnderPrefix(path)
}

// originForm drops the scheme and host from a target in absolute form.
func originForm(target string) string {
	if strings.HasPrefix(target, "/") {
		return target
	}
	scheme, rest, _ := strings.Cut(target, "://")
	hostEnd := strings.IndexAny(rest, `/?#\`)
	if hostEnd < 0 || !strings.EqualFold(scheme, "http") && !strings.EqualFold(scheme, "https") {
		return ""
	}
	return rest[hostEnd:]
}

// hasPlainSegments reports whether path can be read in only one way: no segment is empty or a dot
// segment, and none has a character that needs percent-encoding.
func hasPlainSegments(path string) bool {
	const unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
	for segment := range strings.SplitSeq(path, "/") {
		if segment == "" || isDotSegment(segment) || strings.Trim(segment, unreserved) != "" {
			return false
		}
	}
	return true
}

// staysUnderPrefix reports whether path keeps its first segment however a server decodes and cleans
// it. Percent-encoded ordinary characters are allowed.
func staysUnderPrefix(path string) bool {
	if strings.Contains(path, "//") || strings.ContainsAny(path, `\#`) {
		return false
	}
	decoded, err := url.PathUnescape(path)
	if err != nil || strings.ContainsFunc(decoded, isControl) {
		return false
	}
	for range decodeRounds {
		for segment := range strings.FieldsFuncSeq(decoded, isSeparator) {
			if isDotSegment(segment) {
				return false
			}
		}
		if decoded, err = url.PathUnescape(decoded); err != nil {
			break // a literal percent sign, as in "100%.md"
		}
	}
	return true
}

// isDotSegment ignores parameters, because some servers read "..;x" as "..".
func isDotSegment(segment string) bool {
	name, _, _ := strings.Cut(segment, ";")
	return name == "." || name == ".."
}

func isSeparator(r rune) bool { return r == '/' || r == '\\' }

func isControl(r rune) bool { return r < ' ' || r == 0x7f }

// breaksRequestLine includes the space, which HTTP/2 allows in a target and HTTP/1.1 does not.
func breaksRequestLine(r rune) bool { return r == ' ' || isControl(r) }
