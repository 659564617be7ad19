package mcpclient

import (
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// channels are where a chat turn or a workflow run can start.
var channels = []string{trace.ChannelAPI, trace.ChannelDashboard, trace.ChannelWorkflow}

// The values of Holder.Kind.
const (
	KindServer  = "server"
	KindChannel = "channel"
	KindUser    = "user"
	KindAgent   = "agent"
)

const maxSecrets, maxSecretBytes = 100, 64 << 10

// Credentials are the secrets that are sent to a server.
type Credentials struct {
	APIKey  string            `json:"api_key,omitempty" doc:"Sent as a bearer token."`
	Headers map[string]string `json:"headers,omitempty"`
	Env     map[string]string `json:"env,omitempty" doc:"For a stdio server."`
}

// SecretNames describes credentials without their values. It is all that responses show of them.
type SecretNames struct {
	HasAPIKey bool     `json:"has_api_key"`
	Headers   []string `json:"headers"`
	Env       []string `json:"env"`
}

func (c Credentials) names() SecretNames {
	return SecretNames{HasAPIKey: c.APIKey != "", Headers: slices.Sorted(maps.Keys(c.Headers)), Env: slices.Sorted(maps.Keys(c.Env))}
}

func (c Credentials) empty() bool { return c.APIKey == "" && len(c.Headers) == 0 && len(c.Env) == 0 }

func (c Credentials) equal(other Credentials) bool {
	return c.APIKey == other.APIKey && maps.Equal(c.Headers, other.Headers) && maps.Equal(c.Env, other.Env)
}

var (
	envKeyPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,255}$`)
	bearerPrefix  = regexp.MustCompile(`(?i)^bearer\s+`)
	// reservedHeader matches the headers that HTTP and MCP set themselves. It also matches
	// idempotency keys, which would let net/http retry a call and so run it twice.
	reservedHeader = regexp.MustCompile(`^(Host|Connection|Content-Length|Transfer-Encoding|Upgrade|Te|Trailer|Accept-Encoding|(X-)?Idempotency-Key|Mcp-(Session-Id|Protocol-Version|Method|Name|Param-.*))$`)
)

func canonicalHeader(name string) string { return http.CanonicalHeaderKey(strings.TrimSpace(name)) }

// normalize trims pasted whitespace and a "Bearer " prefix, and refuses values that cannot be sent.
// Its errors never include a secret.
func (c *Credentials) normalize() error {
	c.APIKey = bearerPrefix.ReplaceAllString(strings.TrimSpace(c.APIKey), "")
	if !httpguts.ValidHeaderFieldValue(c.APIKey) {
		return fault.Invalid("api_key holds a line break or another control character")
	}
	size, headers := len(c.APIKey), make(map[string]string, len(c.Headers))
	for rawName, value := range c.Headers {
		name, value := canonicalHeader(rawName), strings.TrimSpace(value)
		switch _, duplicate := headers[name]; {
		case !httpguts.ValidHeaderFieldName(name):
			return fault.Invalid("a header's name may hold only letters, digits and -")
		case reservedHeader.MatchString(name):
			return fault.Invalid("the header %.100s belongs to the protocol, and cannot be set", name)
		case duplicate:
			return fault.Invalid("the header %.100s is given twice", name)
		case !httpguts.ValidHeaderFieldValue(value):
			return fault.Invalid("the header %.100s holds a line break or another control character", name)
		}
		headers[name], size = value, size+len(name)+len(value)
	}
	c.Headers = headers
	for key, value := range c.Env {
		if !envKeyPattern.MatchString(key) {
			return fault.Invalid("a key of env may hold only letters, digits and _, and may not start with a digit")
		}
		if err := text.Check("env."+key, value); err != nil {
			return err
		}
		size += len(key) + len(value)
	}
	if size > maxSecretBytes || len(c.Headers)+len(c.Env) > maxSecrets {
		return fault.Invalid("credentials are at most %d headers and variables, of %d KiB together", maxSecrets, maxSecretBytes>>10)
	}
	return nil
}

// checkEnv checks only the keys that are not stored yet, so an edit cannot fail on a key it leaves alone.
func (s *Service) checkEnv(env, stored map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(env)) {
		if _, exists := stored[key]; !exists {
			if err := s.options.Stdio.CheckEnvKey(key); err != nil {
				return err
			}
		}
	}
	return nil
}

// identifiesCaller reports whether c has a credential that the transport sends: a variable named like
// one for a stdio server, and otherwise an API key or a header named like one.
func (c Credentials) identifiesCaller(transport string) bool {
	if transport == TransportStdio {
		return slices.ContainsFunc(slices.Collect(maps.Keys(c.Env)), credentialNamePattern.MatchString)
	}
	return strings.TrimSpace(c.APIKey) != "" || slices.ContainsFunc(slices.Collect(maps.Keys(c.Headers)), credentialNamePattern.MatchString)
}

// CredentialsChange is a partial update of credentials. Absent fields keep their stored values.
type CredentialsChange struct {
	APIKey  *string            `json:"api_key,omitzero" doc:"An empty one removes it."`
	Headers map[string]*string `json:"headers,omitempty" doc:"Merged with those stored; null removes one."`
	Env     map[string]*string `json:"env,omitempty" doc:"Merged with those stored; null removes one."`
}

func (c CredentialsChange) apply(stored Credentials) Credentials {
	setIfPresent(&stored.APIKey, c.APIKey)
	if c.APIKey != nil && *c.APIKey != "" { // a stored Authorization header would override the new key
		stored.Headers = patchMap(stored.Headers, map[string]*string{authorization: nil}, canonicalHeader)
	}
	stored.Headers = patchMap(stored.Headers, c.Headers, canonicalHeader)
	stored.Env = patchMap(stored.Env, c.Env, strings.TrimSpace)
	return stored
}

func patchMap(stored map[string]string, patch map[string]*string, normalizeKey func(string) string) map[string]string {
	result := make(map[string]string, len(stored))
	maps.Copy(result, stored)
	for key, value := range patch {
		delete(result, normalizeKey(key))
		if value != nil {
			result[key] = *value
		}
	}
	return result
}
