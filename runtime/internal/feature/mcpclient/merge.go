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

// minSecretLength keeps values such as "1" from being taken out of errors.
const minSecretLength = 8

const authorization = "Authorization"

// namesPlace and isPlace match a setting that says where something is sent.
var (
	namesPlace = regexp.MustCompile(`(?i)ur[il]|host|endpoint|server|domain|proxy|origin|addr|base|instance|site|forward|dsn|port|region`)
	isPlace    = regexp.MustCompile(`://|^\s*\[?[\w-]*([.:]+[\w-]+)+\]?(:\d+)?(/|\s*$)`)
)

// merged is the credentials that one connection carries.
type merged struct {
	values map[string]string // variables for a stdio server, and headers for any other
	from   map[string]Holder // who set each
	// inPlace are the secrets of the URL and the arguments.
	inPlace []string
}

// merge lays the channel's credentials over the server's, and the user's over both.
func (e *entry) merge(o owner) (merged, error) {
	layers := []Holder{serverItself, {KindChannel, o.channel}, {KindUser, o.user}}
	if e.RequireUserCredentials {
		if o.user == "" {
			return merged{}, fault.New(fault.KindConflict, CodeCredentialsRequired,
				"%s takes only its caller's own credentials; a user stores theirs at /v1/mcp/servers/%[1]s/user-credentials", e.Name)
		}
		layers = layers[2:]
	}
	m := merged{values: map[string]string{}, from: map[string]Holder{}}
	_, _, m.inPlace = maskPlace(e.URL, e.Args)
	for _, holder := range layers {
		if e.credentials[holder].damaged {
			return m, fault.Conflict("the %s credentials of %s are damaged; enter them again", holder.Kind, e.Name)
		}
		for name, value := range e.layer(holder) {
			m.values[name], m.from[name] = value, holder
		}
	}
	return m, e.checkSettable(m, o)
}

// layer is what a holder's credentials give to the server's transport.
func (e *entry) layer(holder Holder) map[string]string {
	held, values := e.credentials[holder], map[string]string{}
	if e.Transport == TransportStdio {
		for key, value := range held.Env {
			// Trust in a server of the config file does not extend to what others add to it.
			if holder == serverItself || e.service.options.Stdio.CheckEnvKey(key) == nil {
				values[key] = value
			}
		}
		return values
	}
	if held.APIKey != "" {
		values[authorization] = "Bearer " + held.APIKey
	}
	maps.Copy(values, held.Headers)
	return values
}

// checkSettable keeps one holder's setting, such as a base URL, from steering
// another's secret. Whoever could define the server is trusted with both.
// Headers all go to the server's URL, so only one that names a place can steer.
// A program may do anything with a variable, so beside a credential any can.
func (e *entry) checkSettable(m merged, o owner) error {
	for _, name := range slices.Sorted(maps.Keys(m.from)) {
		holder := m.from[name]
		defines := holder == serverItself || (holder.Kind == KindChannel && e.Transport != TransportStdio)
		listed := slices.ContainsFunc(e.UserSettable, func(open string) bool { return strings.EqualFold(open, name) })
		if defines || listed || namesCredential.MatchString(name) {
			continue
		}
		place := namesPlace.MatchString(name) || isPlace.MatchString(m.values[name])
		if !place && e.Transport != TransportStdio {
			continue
		}
		if beside := e.othersSecret(m, o, holder, place); beside != "" {
			return fault.New(fault.KindConflict, CodeNotSettable,
				"the %s credentials for %s set %s, which could send %s elsewhere; remove it, or have it allowed with `dewee mcp update %[2]s --user-settable %[5]s`",
				holder.Kind, e.Name, name, beside, strings.Join(append(slices.Clone(e.UserSettable), name), ","))
		}
	}
	return nil
}

// othersSecret names a secret on a connection that is not the holder's own, if there is one.
func (e *entry) othersSecret(m merged, o owner, holder Holder, underAnyName bool) string {
	for _, name := range slices.Sorted(maps.Keys(m.from)) {
		if other := m.from[name]; other != holder && (underAnyName || namesCredential.MatchString(name)) {
			return "the " + other.Kind + "'s " + name
		}
	}
	switch {
	case len(m.inPlace) > 0:
		return "a secret in the server's URL or arguments"
	case e.signedIn(o.user) && !e.hasOwnToken(o.user) && !e.RequireUserCredentials && !m.overrides():
		return "the shared OAuth token"
	}
	return ""
}

// overrides reports whether a channel's or a user's Authorization stands in for the server's.
func (m merged) overrides() bool {
	return m.values[authorization] != "" && m.from[authorization] != serverItself
}

func (m merged) header() http.Header {
	header := http.Header{}
	for name, value := range m.values {
		header.Set(name, value)
	}
	return header
}

// secrets are the values to keep out of errors, the longest first.
func (m merged) secrets() []string {
	var values []string
	for _, value := range slices.AppendSeq(slices.Clone(m.inPlace), maps.Values(m.values)) {
		_, afterScheme, _ := strings.Cut(value, " ")
		values = append(values, value, afterScheme)
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return slices.DeleteFunc(values, func(value string) bool { return len(value) < minSecretLength })
}

// checkStored refuses credentials with which their holder could make no call on some channel.
func (e *entry) checkStored(holder Holder) error {
	owners := []owner{{channel: holder.Subject}}
	if holder.Kind == KindUser {
		owners = nil
		for _, channel := range channels {
			owners = append(owners, e.ownerFor(holder.Subject, channel))
		}
	}
	for _, o := range owners {
		_, err := e.merge(o)
		if told, ok := errors.AsType[*fault.Error](err); ok && told.Code == CodeNotSettable {
			return fault.New(fault.KindInvalid, told.Code, "%s", told.Message)
		}
	}
	return nil
}
