package mcpclient

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// credentialName is the pattern for a name whose ending marks its value as a credential.
const credentialName = `(?i:[\w.-]*(?:token|secret|password|passwd|key|authorization|cookie)|(?:[\w.-]*[_.-])?(?:pat|pass|pwd|sig))`

var (
	credentialNamePattern = regexp.MustCompile(`^` + credentialName + `$`)

	// The only capture group in each pattern is the secret.
	secretPatterns = []*regexp.Regexp{
		regexp.MustCompile(`(?s)^` + credentialName + `[=:]\s*([^/\s].*)`),                                                // --token=…, X-Key: …
		regexp.MustCompile(`[?&;,\s{"'=]` + credentialName + `[\\"']*\s*[=:][\s\\"']*((?i:bearer |basic )?[^&;\s\\"']+)`), // a query, a DSN, JSON
		regexp.MustCompile(`://[^/@\s:\[]*:(\d*[^\d/?#\s]\S*|\d+)@`),                                                      // a URL's password, not a port
	}

	hostOrWord      = regexp.MustCompile(`://[^/?#\s]*|[^\s/?&#=:;,"'@]+`)
	randomCandidate = regexp.MustCompile(`[A-Za-z0-9]{16,}|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	// pathOrPackage matches a path or a package name. Random-looking words in these are not secrets.
	pathOrPackage = regexp.MustCompile(`^(-[\w-]+=)?[/.~@]`)
)

// Masked returns d with connection.Mask replacing each recognized secret in its URL and arguments.
// Servers' setup instructions often put secrets there.
func (d Definition) Masked() Definition {
	d.URL, d.Args, _ = maskLocation(d.URL, d.Args)
	return d
}

// containsMask reports whether the URL or an argument has connection.Mask instead of a secret.
func containsMask(url string, args []string) bool {
	return slices.ContainsFunc(append([]string{url}, args...), func(value string) bool { return strings.Contains(value, connection.Mask) })
}

func maskLocation(url string, args []string) (maskedURL string, maskedArgs, secrets []string) {
	var m masker
	maskedURL, maskedArgs = m.maskAll(url), slices.Clone(args)
	for i, arg := range args {
		afterFlag := i > 0 && strings.HasPrefix(args[i-1], "-") && credentialNamePattern.MatchString(args[i-1])
		if afterFlag && arg != "" && !strings.HasPrefix(arg, "--") && !strings.HasPrefix(arg, "/") {
			maskedArgs[i] = m.mask(arg)
		} else {
			maskedArgs[i] = m.maskAll(arg)
		}
	}
	return maskedURL, maskedArgs, m
}

// masker collects the secrets that it replaces.
type masker []string

func (m *masker) mask(secret string) string {
	*m = append(*m, secret)
	return connection.Mask
}

func (m *masker) maskAll(value string) string {
	for _, pattern := range secretPatterns {
		for _, loc := range slices.Backward(pattern.FindAllStringSubmatchIndex(value, -1)) {
			value = value[:loc[2]] + m.mask(value[loc[2]:loc[3]]) + value[loc[3]:]
		}
	}
	if pathOrPackage.MatchString(value) {
		return value
	}
	return hostOrWord.ReplaceAllStringFunc(value, func(word string) string {
		authority, isHost := strings.CutPrefix(word, "://")
		switch user, host, hasUser := strings.Cut(authority, "@"); {
		case hasUser && looksRandom(user):
			return "://" + m.mask(user) + "@" + host
		case !isHost && looksRandom(word):
			return m.mask(word)
		}
		return word
	})
}

func looksRandom(word string) bool {
	return slices.ContainsFunc(randomCandidate.FindAllString(word, -1), func(run string) bool { return strings.ContainsAny(run, "0123456789") })
}
