package mcpclient

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// The transports.
const (
	TransportStdio = "stdio"
	TransportSSE   = "sse"
	TransportHTTP  = "streamable-http"
)

const (
	// MaxServers is how many servers a tenant may have.
	MaxServers = 200

	// MaxTimeoutSec is the longest that a server may be given for a call.
	MaxTimeoutSec = 600

	defaultTimeoutSec = 60
	maxArgs           = 200
	maxValueLength    = 4096
)

// Definition is a server as it is entered.
type Definition struct {
	Name      string   `json:"name,omitempty" doc:"Letters, digits, - and _. Its tools are named mcp_<name>__<tool>."`
	Transport string   `json:"transport,omitempty" doc:"stdio, sse or streamable-http. If absent, it follows from the command or the URL."`
	Command   string   `json:"command,omitempty"`
	Args      []string `json:"args,omitempty"`
	URL       string   `json:"url,omitempty"`

	TimeoutSec             int   `json:"timeout_sec,omitzero" doc:"For each call: 60, if absent."`
	Enabled                *bool `json:"enabled,omitzero"`
	RequireUserCredentials bool  `json:"require_user_credentials,omitzero" doc:"Send only the caller's own credentials, and refuse a caller who has none."`
	RequireUserGrant       bool  `json:"require_user_grant,omitzero" doc:"A call needs its user's grant too. The first grant to a user sets it."`

	UserSettable []string `json:"user_settable,omitempty" doc:"Headers or variables, other than credentials, that users and channels may set beside the server's secrets."`

	Credentials
}

// tidy gives a definition its defaults and its one spelling, and checks its form.
func (d *Definition) tidy() error {
	d.Name = strings.ToLower(strings.TrimSpace(d.Name))
	d.Command, d.URL = strings.TrimSpace(d.Command), strings.TrimSpace(d.URL)
	d.TimeoutSec = cmp.Or(d.TimeoutSec, defaultTimeoutSec)
	d.Enabled = cmp.Or(d.Enabled, new(true))
	d.Transport = d.transport()
	d.UserSettable = strings.Fields(strings.Join(d.UserSettable, " "))
	switch {
	case text.CheckSlug("name", d.Name) != nil: // its message would ask for lower case
		return fault.Invalid("name must be 1 to 64 letters, digits, - or _, starting with a letter or digit")
	case uuid.Validate(d.Name) == nil:
		return fault.Invalid("name must not look like an id")
	case d.TimeoutSec < 1 || d.TimeoutSec > MaxTimeoutSec:
		return fault.Invalid("timeout_sec must be from 1 to %d", MaxTimeoutSec)
	case len(d.UserSettable) > maxSecrets || slices.ContainsFunc(d.UserSettable, func(name string) bool { return !envKeyPattern.MatchString(name) }):
		return fault.Invalid("user_settable takes up to %d names of headers or variables", maxSecrets)
	}
	return cmp.Or(d.checkPlace(), d.Credentials.tidy())
}

func (d *Definition) transport() string {
	switch typed := strings.ToLower(strings.TrimSpace(d.Transport)); typed {
	case "http", "streamable_http", "streamablehttp":
		return TransportHTTP
	case "":
	default:
		return typed
	}
	if d.Command != "" {
		return TransportStdio
	}
	if u, err := url.Parse(d.URL); err == nil && strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), "/sse") {
		return TransportSSE
	}
	return TransportHTTP
}

func (d *Definition) checkPlace() error {
	switch stdio := d.Transport == TransportStdio; {
	case !stdio && d.Transport != TransportSSE && d.Transport != TransportHTTP:
		return fault.Invalid("transport must be stdio, sse or streamable-http")
	case d.Command == "" && d.URL == "":
		return fault.Invalid("a server needs a url, or a command for the stdio transport")
	case stdio && (d.Command == "" || d.URL != ""):
		return fault.Invalid("a stdio server has a command, and no url")
	case !stdio && (d.Command != "" || len(d.Args) > 0):
		return fault.Invalid("a %s server has a url, and no command or args", d.Transport)
	case !stdio && !strings.HasPrefix(strings.ToLower(d.URL), "http://") && !strings.HasPrefix(strings.ToLower(d.URL), "https://"):
		return fault.Invalid("the URL must start with http:// or https://")
	case len(d.Args) > maxArgs:
		return fault.Invalid("a server has at most %d args", maxArgs)
	}
	for _, arg := range d.Args {
		if len(arg) > maxValueLength {
			return fault.Invalid("an argument is longer than %d bytes", maxValueLength)
		}
		if err := text.Check("an argument", arg); err != nil {
			return err
		}
	}
	return cmp.Or(text.CheckLine("command", d.Command, maxValueLength), text.CheckLine("url", d.URL, maxValueLength))
}

// samePlace reports whether two definitions lead to the same program. With npx and its like, the arguments choose it.
func (d *Definition) samePlace(other *Definition) bool {
	return d.URL == other.URL && d.Command == other.Command && slices.Equal(d.Args, other.Args)
}

var errNotOperator = fault.Forbidden("a stdio server runs a program on this machine, so only the gateway token may define one")

// admit applies the rules for a definition that comes through the API, as new
// or as a change to stored. It may ask DNS, so it belongs outside a transaction.
func (s *Service) admit(ctx context.Context, p access.Principal, wanted, stored *Definition) error {
	if err := cmp.Or(p.Require(access.OperatorAdmin), wanted.tidy()); err != nil {
		return err
	}
	switch {
	case wanted.samePlace(stored):
	case wanted.Transport != TransportStdio:
		if err := s.options.Guard.CheckURL(ctx, wanted.URL); err != nil {
			return err
		}
	case !p.Operator:
		return errNotOperator
	default:
		if err := s.options.Stdio.CheckCommand(wanted.Command, wanted.Args); err != nil {
			return err
		}
	}
	return s.checkEnv(wanted.Env, stored.Env)
}

// Change is an edit of a server. What is absent stays as it is.
type Change struct {
	Name      *string   `json:"name,omitzero"`
	Transport *string   `json:"transport,omitzero"`
	Command   *string   `json:"command,omitzero"`
	Args      *[]string `json:"args,omitzero"`
	URL       *string   `json:"url,omitzero"`

	TimeoutSec             *int  `json:"timeout_sec,omitzero"`
	Enabled                *bool `json:"enabled,omitzero"`
	RequireUserCredentials *bool `json:"require_user_credentials,omitzero"`
	RequireUserGrant       *bool `json:"require_user_grant,omitzero"`

	UserSettable *[]string `json:"user_settable,omitzero"`

	CredentialsChange
	db.Precondition
}

// appliedTo returns the changed definition. If that leads elsewhere, it has only the secrets of the change.
func (c Change) appliedTo(stored Definition) Definition {
	wanted := stored
	if stdio := stored.Transport == TransportStdio; (stdio && valueOf(c.URL) != "") || (!stdio && valueOf(c.Command) != "") {
		wanted.Transport, wanted.Command, wanted.Args, wanted.URL = "", "", nil, ""
	}
	set(&wanted.Name, c.Name)
	set(&wanted.Transport, c.Transport)
	set(&wanted.Command, c.Command)
	set(&wanted.Args, c.Args)
	set(&wanted.URL, c.URL)
	set(&wanted.TimeoutSec, c.TimeoutSec)
	set(&wanted.RequireUserCredentials, c.RequireUserCredentials)
	set(&wanted.RequireUserGrant, c.RequireUserGrant)
	set(&wanted.UserSettable, c.UserSettable)
	wanted.Enabled = cmp.Or(c.Enabled, stored.Enabled)

	wanted.Command, wanted.URL = strings.TrimSpace(wanted.Command), strings.TrimSpace(wanted.URL)
	if wanted.samePlace(new(stored.Masked())) { // sent back as it was shown
		wanted.URL, wanted.Args = stored.URL, stored.Args
	}
	if !wanted.samePlace(&stored) {
		wanted.Credentials = Credentials{}
	}
	wanted.Credentials = c.CredentialsChange.appliedTo(wanted.Credentials)
	return wanted
}

func set[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func valueOf(value *string) string { return *cmp.Or(value, new("")) }
