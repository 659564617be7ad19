package mcpclient

import (
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// credentialName matches the end of a name that says its value is a credential.
const credentialName = `(?i:[\w.-]*(?:token|secret|password|passwd|key|authorization|cookie)|(?:[\w.-]*[_.-])?(?:pat|pass|pwd|sig))`

var (
	namesCredential = regexp.MustCompile(`^` + credentialName + `$`)

	// Each of these has a secret as its one group.
	secretHolders = []*regexp.Regexp{
		regexp.MustCompile(`(?s)^` + credentialName + `[=:]\s*([^/\s].*)`),                                                // --token=…, X-Key: …
		regexp.MustCompile(`[?&;,\s{"'=]` + credentialName + `[\\"']*\s*[=:][\s\\"']*((?i:bearer |basic )?[^&;\s\\"']+)`), // a query, a DSN, JSON
		regexp.MustCompile(`://[^/@\s:\[]*:(\d*[^\d/?#\s]\S*|\d+)@`),                                                      // a password, but no port
	}

	hostOrWord = regexp.MustCompile(`://[^/?#\s]*|[^\s/?&#=:;,"'@]+`)
	longRun    = regexp.MustCompile(`[A-Za-z0-9]{16,}|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)
	// pathOrPackage matches an argument whose words are names, however random.
	pathOrPackage = regexp.MustCompile(`^(-[\w-]+=)?[/.~@]`)
)

// Masked returns the definition with link.Mask for each secret that can be
// recognised in its URL and arguments, where servers' instructions often put them.
func (d Definition) Masked() Definition {
	d.URL, d.Args, _ = maskPlace(d.URL, d.Args)
	return d
}

// lacksSecret reports whether a URL or an argument is still as Masked left it.
func lacksSecret(url string, args []string) bool {
	return slices.ContainsFunc(append([]string{url}, args...), func(value string) bool { return strings.Contains(value, connection.Mask) })
}

func maskPlace(url string, args []string) (maskedURL string, maskedArgs, secrets []string) {
	var found masker
	maskedURL, maskedArgs = found.within(url), slices.Clone(args)
	for i, arg := range args {
		afterFlag := i > 0 && strings.HasPrefix(args[i-1], "-") && namesCredential.MatchString(args[i-1])
		if afterFlag && arg != "" && !strings.HasPrefix(arg, "--") && !strings.HasPrefix(arg, "/") {
			maskedArgs[i] = found.take(arg)
		} else {
			maskedArgs[i] = found.within(arg)
		}
	}
	return maskedURL, maskedArgs, found
}

// masker collects the secrets that it replaces.
type masker []string

func (m *masker) take(secret string) string {
	*m = append(*m, secret)
	return connection.Mask
}

func (m *masker) within(value string) string {
	for _, holder := range secretHolders {
		for _, at := range slices.Backward(holder.FindAllStringSubmatchIndex(value, -1)) {
			value = value[:at[2]] + m.take(value[at[2]:at[3]]) + value[at[3]:]
		}
	}
	if pathOrPackage.MatchString(value) {
		return value
	}
	return hostOrWord.ReplaceAllStringFunc(value, func(word string) string {
		authority, isHost := strings.CutPrefix(word, "://")
		switch user, host, hasUser := strings.Cut(authority, "@"); {
		case hasUser && looksRandom(user):
			return "://" + m.take(user) + "@" + host
		case !isHost && looksRandom(word):
			return m.take(word)
		}
		return word
	})
}

func looksRandom(word string) bool {
	return slices.ContainsFunc(longRun.FindAllString(word, -1), func(run string) bool { return strings.ContainsAny(run, "0123456789") })
}
