package mcpclient

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// CodeNotSettable is the code for a header or a variable that its holder may not set.
const CodeNotSettable = "not_user_settable"

// minSecretLength keeps short values such as "1" from being masked in error messages.
const minSecretLength = 8

const authorization = "Authorization"

// addressName and addressValue recognize a header or environment variable that may hold an address.
// checkSettable uses them, so that nobody can redirect someone else's secret to their own host.
var (
	addressName  = regexp.MustCompile(`(?i)ur[il]|host|endpoint|server|domain|proxy|origin|addr|base|instance|site|forward|dsn|port|region`)
	addressValue = regexp.MustCompile(`://|^\s*\[?[\w-]*([.:]+[\w-]+)+\]?(:\d+)?(/|\s*$)`)
)

// mergedCredentials are the credentials that one connection uses.
type mergedCredentials struct {
	values map[string]string // environment variables for a stdio server, otherwise headers
	setBy  map[string]Holder // the holder who set each value
	// locationSecrets are the secrets found in the server's URL and arguments.
	locationSecrets []string
}

// mergeCredentials combines credentials: the user's override the channel's, which override the server's.
// With RequireUserCredentials, only the user's are used.
func (e *serverEntry) mergeCredentials(identity connIdentity) (mergedCredentials, error) {
	layers := []Holder{serverHolder, {KindChannel, identity.channel}, {KindUser, identity.user}}
	if e.RequireUserCredentials {
		if identity.user == "" {
			return mergedCredentials{}, fault.New(fault.KindConflict, CodeCredentialsRequired,
				"%s takes only its caller's own credentials; a user stores theirs at /v1/mcp/servers/%[1]s/user-credentials", e.Name)
		}
		layers = layers[2:]
	}
	m := mergedCredentials{values: map[string]string{}, setBy: map[string]Holder{}}
	_, _, m.locationSecrets = maskLocation(e.URL, e.Args)
	for _, holder := range layers {
		if e.credentials[holder].damaged {
			return m, fault.Conflict("the %s credentials of %s are damaged; enter them again", holder.Kind, e.Name)
		}
		for name, value := range e.credentialValues(holder) {
			m.values[name], m.setBy[name] = value, holder
		}
	}
	return m, e.checkSettable(m, identity)
}

// credentialValues returns a holder's environment variables for a stdio server, and otherwise its headers.
func (e *serverEntry) credentialValues(holder Holder) map[string]string {
	creds, values := e.credentials[holder], map[string]string{}
	if e.Transport == TransportStdio {
		for key, value := range creds.Env {
			// A config file server is trusted with any variable, but a channel's or a user's must
			// still pass CheckEnvKey.
			if holder == serverHolder || e.service.options.Stdio.CheckEnvKey(key) == nil {
				values[key] = value
			}
		}
		return values
	}
	if creds.APIKey != "" {
		values[authorization] = "Bearer " + creds.APIKey
	}
	maps.Copy(values, creds.Headers)
	return values
}

// checkSettable refuses a holder's setting, such as a base URL, that could redirect another holder's secret.
// It trusts the server's own settings and a channel's headers, since whoever sets those could also define the
// server. It also accepts names that are in UserSettable or look like a credential. Headers go only to the
// server's URL, so a header is a risk only if it holds an address. A program can do anything with an
// environment variable, so any variable is a risk when another holder has set a credential.
func (e *serverEntry) checkSettable(m mergedCredentials, identity connIdentity) error {
	for _, name := range slices.Sorted(maps.Keys(m.setBy)) {
		holder := m.setBy[name]
		trusted := holder == serverHolder || (holder.Kind == KindChannel && e.Transport != TransportStdio)
		settable := slices.ContainsFunc(e.UserSettable, func(allowed string) bool { return strings.EqualFold(allowed, name) })
		if trusted || settable || credentialNamePattern.MatchString(name) {
			continue
		}
		isAddress := addressName.MatchString(name) || addressValue.MatchString(m.values[name])
		if !isAddress && e.Transport != TransportStdio {
			continue
		}
		if atRisk := e.otherHoldersSecret(m, identity, holder, isAddress); atRisk != "" {
			return fault.New(fault.KindConflict, CodeNotSettable,
				"the %s credentials for %s set %s, which could send %s elsewhere; remove it, or have it allowed with `dewee mcp update %[2]s --user-settable %[5]s`",
				holder.Kind, e.Name, name, atRisk, strings.Join(append(slices.Clone(e.UserSettable), name), ","))
		}
	}
	return nil
}

// otherHoldersSecret describes a secret in m that is not holder's, or returns "" if there is none.
// If anyName is false, a header or variable counts only if it is named like a credential.
func (e *serverEntry) otherHoldersSecret(m mergedCredentials, identity connIdentity, holder Holder, anyName bool) string {
	for _, name := range slices.Sorted(maps.Keys(m.setBy)) {
		if other := m.setBy[name]; other != holder && (anyName || credentialNamePattern.MatchString(name)) {
			return "the " + other.Kind + "'s " + name
		}
	}
	switch {
	case len(m.locationSecrets) > 0:
		return "a secret in the server's URL or arguments"
	case e.signedIn(identity.user) && !e.hasOwnToken(identity.user) && !e.RequireUserCredentials && !m.overridesAuth():
		return "the shared OAuth token"
	}
	return ""
}

// overridesAuth reports whether the Authorization header comes from a channel or a user.
func (m mergedCredentials) overridesAuth() bool {
	return m.values[authorization] != "" && m.setBy[authorization] != serverHolder
}

func (m mergedCredentials) header() http.Header {
	header := http.Header{}
	for name, value := range m.values {
		header.Set(name, value)
	}
	return header
}

// secrets returns the values to mask in error messages, longest first.
func (m mergedCredentials) secrets() []string {
	var values []string
	for _, value := range slices.AppendSeq(slices.Clone(m.locationSecrets), maps.Values(m.values)) {
		_, afterScheme, _ := strings.Cut(value, " ")
		values = append(values, value, afterScheme)
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < minSecretLength })
}

// checkSettableOnAllChannels refuses credentials that checkSettable would reject on any channel that uses them.
func (e *serverEntry) checkSettableOnAllChannels(holder Holder) error {
	identities := []connIdentity{{channel: holder.Subject}}
	if holder.Kind == KindUser {
		identities = nil
		for _, channel := range channels {
			identities = append(identities, e.identityFor(holder.Subject, channel))
		}
	}
	for _, identity := range identities {
		_, err := e.mergeCredentials(identity)
		if clientErr, ok := errors.AsType[*fault.Error](err); ok && clientErr.Code == CodeNotSettable {
			return fault.New(fault.KindInvalid, clientErr.Code, "%s", clientErr.Message)
		}
	}
	return nil
}
