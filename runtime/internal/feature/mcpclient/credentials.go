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

// channels are where a turn or a run can begin.
var channels = []string{trace.ChannelAPI, trace.ChannelDashboard, trace.ChannelWorkflow}

// The kinds of holder of credentials, and of grants.
const (
	KindServer  = "server"
	KindChannel = "channel"
	KindUser    = "user"
	KindAgent   = "agent"
)

const maxSecrets, maxSecretBytes = 100, 64 << 10

// Credentials are secrets for a server.
type Credentials struct {
	APIKey  string            `json:"api_key,omitempty" doc:"Sent as a bearer token."`
	Headers map[string]string `json:"headers,omitempty"`
	Env     map[string]string `json:"env,omitempty" doc:"For a stdio server."`
}

// SecretNames is all that is ever shown of credentials.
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
	// ownHeader matches those that HTTP and MCP themselves set. With an idempotency key, net/http would send a call twice.
	ownHeader = regexp.MustCompile(`^(Host|Connection|Content-Length|Transfer-Encoding|Upgrade|Te|Trailer|Accept-Encoding|(X-)?Idempotency-Key|Mcp-(Session-Id|Protocol-Version|Method|Name|Param-.*))$`)
)

func headerName(typed string) string { return http.CanonicalHeaderKey(strings.TrimSpace(typed)) }

// tidy forgives what comes with pasting, and refuses what could not be sent. Its errors hold no value.
func (c *Credentials) tidy() error {
	c.APIKey = bearerPrefix.ReplaceAllString(strings.TrimSpace(c.APIKey), "")
	if !httpguts.ValidHeaderFieldValue(c.APIKey) {
		return fault.Invalid("api_key holds a line break or another control character")
	}
	size, headers := len(c.APIKey), make(map[string]string, len(c.Headers))
	for typed, value := range c.Headers {
		name, value := headerName(typed), strings.TrimSpace(value)
		switch _, twice := headers[name]; {
		case !httpguts.ValidHeaderFieldName(name):
			return fault.Invalid("a header's name may hold only letters, digits and -")
		case ownHeader.MatchString(name):
			return fault.Invalid("the header %.100s belongs to the protocol, and cannot be set", name)
		case twice:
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

// checkEnv does not refuse a key that is stored already: an edit must not fail on what it leaves alone.
func (s *Service) checkEnv(wanted, stored map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if _, kept := stored[key]; !kept {
			if err := s.options.Stdio.CheckEnvKey(key); err != nil {
				return err
			}
		}
	}
	return nil
}

// identifies reports whether one of the secrets says who is calling.
func (c Credentials) identifies() bool {
	names := slices.Concat(slices.Collect(maps.Keys(c.Headers)), slices.Collect(maps.Keys(c.Env)))
	return c.APIKey != "" || slices.ContainsFunc(names, namesCredential.MatchString)
}

// CredentialsChange is an edit of credentials. What is absent stays as it is.
type CredentialsChange struct {
	APIKey  *string            `json:"api_key,omitzero" doc:"An empty one removes it."`
	Headers map[string]*string `json:"headers,omitempty" doc:"Merged with those stored; null removes one."`
	Env     map[string]*string `json:"env,omitempty" doc:"Merged with those stored; null removes one."`
}

func (c CredentialsChange) appliedTo(stored Credentials) Credentials {
	set(&stored.APIKey, c.APIKey)
	if c.APIKey != nil && *c.APIKey != "" { // a stored header would go on being sent in the new key's place
		stored.Headers = patched(stored.Headers, map[string]*string{authorization: nil}, headerName)
	}
	stored.Headers = patched(stored.Headers, c.Headers, headerName)
	stored.Env = patched(stored.Env, c.Env, strings.TrimSpace)
	return stored
}

func patched(stored map[string]string, patch map[string]*string, spell func(string) string) map[string]string {
	result := make(map[string]string, len(stored))
	maps.Copy(result, stored)
	for key, value := range patch {
		delete(result, spell(key))
		if value != nil {
			result[key] = *value
		}
	}
	return result
}
