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

	// MaxTimeoutSec is the longest call timeout that a server may have.
	MaxTimeoutSec = 600

	defaultTimeoutSec = 60
	maxArgs           = 200
	maxValueLength    = 4096
)

// Definition is a server's settings and secrets, as a user enters them.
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

// normalize fills in defaults, puts fields in canonical form, and validates them.
func (d *Definition) normalize() error {
	d.Name = strings.ToLower(strings.TrimSpace(d.Name))
	d.Command, d.URL = strings.TrimSpace(d.Command), strings.TrimSpace(d.URL)
	d.TimeoutSec = cmp.Or(d.TimeoutSec, defaultTimeoutSec)
	d.Enabled = cmp.Or(d.Enabled, new(true))
	d.Transport = d.resolveTransport()
	d.UserSettable = strings.Fields(strings.Join(d.UserSettable, " "))
	switch {
	case text.CheckSlug("name", d.Name) != nil: // CheckSlug's message asks for lower case, but any case is accepted
		return fault.Invalid("name must be 1 to 64 letters, digits, - or _, starting with a letter or digit")
	case uuid.Validate(d.Name) == nil:
		return fault.Invalid("name must not look like an id")
	case d.TimeoutSec < 1 || d.TimeoutSec > MaxTimeoutSec:
		return fault.Invalid("timeout_sec must be from 1 to %d", MaxTimeoutSec)
	case len(d.UserSettable) > maxSecrets || slices.ContainsFunc(d.UserSettable, func(name string) bool { return !envKeyPattern.MatchString(name) }):
		return fault.Invalid("user_settable takes up to %d names of headers or variables", maxSecrets)
	}
	return cmp.Or(d.checkLocation(), d.Credentials.normalize())
}

func (d *Definition) resolveTransport() string {
	switch name := strings.ToLower(strings.TrimSpace(d.Transport)); name {
	case "http", "streamable_http", "streamablehttp":
		return TransportHTTP
	case "":
	default:
		return name
	}
	if d.Command != "" {
		return TransportStdio
	}
	if u, err := url.Parse(d.URL); err == nil && strings.HasSuffix(strings.TrimSuffix(u.Path, "/"), "/sse") {
		return TransportSSE
	}
	return TransportHTTP
}

func (d *Definition) checkLocation() error {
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

// sameLocation reports whether two definitions have the same location: URL, command and arguments.
// Arguments count because, with a launcher such as npx, they choose the program.
func (d *Definition) sameLocation(other *Definition) bool {
	return d.URL == other.URL && d.Command == other.Command && slices.Equal(d.Args, other.Args)
}

var errNotOperator = fault.Forbidden("a stdio server runs a program on this machine, so only the gateway token may define one")

// checkDefinition normalizes and authorizes a definition from the API. stored is the definition being
// replaced, or empty for a new server. It may wait for DNS, so do not call it in a transaction.
func (s *Service) checkDefinition(ctx context.Context, p access.Principal, def, stored *Definition) error {
	if err := cmp.Or(p.Require(access.OperatorAdmin), def.normalize()); err != nil {
		return err
	}
	switch {
	case def.sameLocation(stored):
	case def.Transport != TransportStdio:
		if err := s.options.Guard.CheckURL(ctx, def.URL); err != nil {
			return err
		}
	case !p.Operator:
		return errNotOperator
	default:
		if err := s.options.Stdio.CheckCommand(def.Command, def.Args); err != nil {
			return err
		}
	}
	return s.checkEnv(def.Env, stored.Env)
}

// Change is a partial update of a server. Absent fields keep their stored values.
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

// apply returns stored with the change applied. If the location changes, the stored secrets are dropped.
func (c Change) apply(stored Definition) Definition {
	def := stored
	if stdio := stored.Transport == TransportStdio; (stdio && orEmpty(c.URL) != "") || (!stdio && orEmpty(c.Command) != "") {
		def.Transport, def.Command, def.Args, def.URL = "", "", nil, ""
	}
	setIfPresent(&def.Name, c.Name)
	setIfPresent(&def.Transport, c.Transport)
	setIfPresent(&def.Command, c.Command)
	setIfPresent(&def.Args, c.Args)
	setIfPresent(&def.URL, c.URL)
	setIfPresent(&def.TimeoutSec, c.TimeoutSec)
	setIfPresent(&def.RequireUserCredentials, c.RequireUserCredentials)
	setIfPresent(&def.RequireUserGrant, c.RequireUserGrant)
	setIfPresent(&def.UserSettable, c.UserSettable)
	def.Enabled = cmp.Or(c.Enabled, stored.Enabled)

	def.Command, def.URL = strings.TrimSpace(def.Command), strings.TrimSpace(def.URL)
	if def.sameLocation(new(stored.Masked())) { // the client sent the masked URL and arguments back unchanged
		def.URL, def.Args = stored.URL, stored.Args
	}
	if !def.sameLocation(&stored) {
		def.Credentials = Credentials{}
	}
	def.Credentials = c.CredentialsChange.apply(def.Credentials)
	return def
}

func setIfPresent[T any](field, value *T) {
	if value != nil {
		*field = *value
	}
}

func orEmpty(value *string) string { return *cmp.Or(value, new("")) }
