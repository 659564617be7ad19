package oauthclient

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

// The ways of getting a client id.
const (
	ModeAuto          = "auto"
	ModePreRegistered = "pre_registered"
	ModeCIMD          = "cimd"
	ModeDCR           = "dcr"
)

// The ways in which a client proves itself at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// Modes and AuthMethods list the values of Config's two choices.
var (
	Modes       = []string{ModeAuto, ModePreRegistered, ModeCIMD, ModeDCR}
	AuthMethods = []string{authNone, authBasic, authPost}
)

const maxFieldLength = 2048

// Config says how to sign in to a server. The zero value discovers everything.
type Config struct {
	RegistrationMode string   `json:"registration_mode,omitempty" doc:"auto (the default), pre_registered, cimd or dcr."`
	ClientID         string   `json:"client_id,omitempty" doc:"A pre-registered client. For cimd, the URL of a metadata document hosted elsewhere."`
	ClientSecret     string   `json:"client_secret,omitempty" doc:"Never shown again. If left out, the stored one stays while the client and its issuer do."`
	AuthMethod       string   `json:"token_endpoint_auth_method,omitempty" doc:"none, client_secret_basic or client_secret_post. By default, what the issuer supports."`
	Issuer           string   `json:"issuer,omitempty" doc:"The only authorization server to use. A pre-registered client is bound to the first that it meets."`
	Scopes           []string `json:"scopes,omitempty" doc:"Asked for in place of those that the server suggests."`
}

// Configured is a Config without its secret, and with what an issuer asks of whoever registers a client.
type Configured struct {
	Config

	Version           int64  `json:"version" doc:"0 until it is first configured."`
	HasClientSecret   bool   `json:"has_client_secret"`
	RedirectURI       string `json:"redirect_uri"`
	ClientMetadataURL string `json:"client_metadata_url"`
}

// settings is the stored form of a Config.
type settings struct {
	Config Config `json:"config"`
	// ServerURL is what the rest is for. Under any other, it counts as absent.
	ServerURL string `json:"server_url"`
	// Revision changes whenever an admin sets the Config.
	Revision string `json:"revision"`
	// Edits counts the changes to Config since it was first set.
	Edits int64 `json:"edits,omitzero"`
	// Registered is the client that dynamic registration last gave.
	Registered *client `json:"registered,omitempty"`
}

// version is what an edit of the Config can expect.
func (s settings) version() int64 {
	if s.Revision == "" {
		return 0
	}
	return s.Edits + 1
}

func (c Config) preRegistered() bool { return c.ClientID != "" && c.RegistrationMode != ModeCIMD }

// tidy takes a Config as people type and paste it.
func (c Config) tidy() (Config, error) {
	c.RegistrationMode = cmp.Or(c.RegistrationMode, ModeAuto)
	c.ClientID, c.ClientSecret, c.Issuer = strings.TrimSpace(c.ClientID), strings.TrimSpace(c.ClientSecret), strings.TrimSpace(c.Issuer)
	c.Scopes = union(strings.Fields(strings.Join(c.Scopes, " ")))
	if err := cmp.Or(
		text.CheckLine("client_id", c.ClientID, maxFieldLength),
		text.CheckLine("client_secret", c.ClientSecret, maxFieldLength),
		text.CheckLine("issuer", c.Issuer, maxFieldLength),
	); err != nil {
		return c, err
	}
	switch mode := c.RegistrationMode; {
	case !slices.Contains(Modes, mode):
		return c, fault.Invalid("registration_mode must be one of %s", strings.Join(Modes, ", "))
	case c.AuthMethod != "" && !slices.Contains(AuthMethods, c.AuthMethod):
		return c, fault.Invalid("token_endpoint_auth_method must be one of %s", strings.Join(AuthMethods, ", "))
	case mode == ModePreRegistered && c.ClientID == "":
		return c, fault.Invalid("the mode pre_registered needs a client_id")
	case mode == ModeDCR && c.ClientID != "":
		return c, fault.Invalid("the mode dcr gets its own client_id; to use this one, choose pre_registered")
	case mode == ModeCIMD && c.ClientID != "" && !isDocumentURL(c.ClientID):
		return c, fault.Invalid("in the mode cimd, client_id is the https:// URL of a metadata document, with a path")
	case !c.preRegistered() && (c.ClientSecret != "" || c.AuthMethod != ""):
		return c, fault.Invalid("client_secret and token_endpoint_auth_method are for a pre-registered client_id")
	case c.AuthMethod == authNone && c.ClientSecret != "":
		return c, fault.Invalid("the token_endpoint_auth_method none takes no client_secret")
	case c.Issuer != "" && !isSecure(c.Issuer):
		return c, fault.Invalid("issuer must be an https:// URL")
	case len(c.Scopes) > maxScopes || slices.ContainsFunc(c.Scopes, isNotScope):
		return c, fault.Invalid("scopes takes at most %d names, each of printable ASCII without quotes or backslashes", maxScopes)
	}
	return c, nil
}

// Config returns a server's configuration.
func (s *Service) Config(ctx context.Context, p access.Principal, server Server) (Configured, error) {
	if err := cmp.Or(p.Require(access.OperatorRead), server.checkHTTP()); err != nil {
		return Configured{}, err
	}
	stored, err := s.readSettings(ctx, s.db, server)
	return s.describe(server, stored.Config, stored.version()), err
}

// Configure replaces a server's configuration, for the next sign-in. A token stays as it is.
func (s *Service) Configure(ctx context.Context, p access.Principal, server Server, typed Config, precondition db.Precondition) (Configured, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), server.checkHTTP()); err != nil {
		return Configured{}, err
	}
	config, err := typed.tidy()
	if err != nil {
		return Configured{}, err
	}
	var before int64
	err = s.change(ctx, server, func(tx *db.Tx) error {
		stored, err := s.readSettings(ctx, tx, server)
		if err != nil {
			return err
		}
		before = stored.version()
		if err := precondition.Check(tx, "the OAuth configuration of "+server.Name, before); err != nil {
			return err
		}
		old := stored.Config
		sameClient := config.preRegistered() && config.ClientID == old.ClientID && (config.Issuer == "" || old.Issuer == "" || sameIssuer(config.Issuer, old.Issuer))
		if sameClient && config.ClientSecret == "" && config.AuthMethod != authNone {
			config.ClientSecret, config.Issuer = old.ClientSecret, cmp.Or(config.Issuer, old.Issuer)
		}
		if err := s.replaceConfig(ctx, tx, server, config, before); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "mcp_oauth.configure", server.Name)
	})
	return s.describe(server, config, precondition.Version(before, before+1)), err
}

// Export returns a server's configuration with its client secret, or nil if it has none.
// Tokens are never exported: two instances that refreshed the same one would end it.
func (s *Service) Export(ctx context.Context, q db.Querier, server Server) (*Config, error) {
	stored, err := s.readSettings(ctx, q, server)
	if err != nil || stored.Revision == "" {
		return nil, err
	}
	return &stored.Config, nil
}

// Import stores what Export returned. The caller has checked who is asking, and writes the audit entry.
func (s *Service) Import(ctx context.Context, tx *db.Tx, server Server, exported Config) error {
	config, err := exported.tidy()
	if err := cmp.Or(server.checkHTTP(), err); err != nil {
		return err
	}
	return s.replaceConfig(ctx, tx, server, config, 0)
}

// replaceConfig also drops what the old configuration led to: a registration, a sign-in under way, scopes to step up to.
func (s *Service) replaceConfig(ctx context.Context, tx *db.Tx, server Server, config Config, edits int64) error {
	if err := deleteFrom(ctx, tx, []string{flowsTable, challengesTable}, `server_id = $1`, server.ID); err != nil {
		return err
	}
	return s.writeSettings(ctx, tx, server, settings{Config: config, ServerURL: server.URL, Revision: db.NewID(), Edits: edits})
}

func (s *Service) describe(server Server, config Config, version int64) Configured {
	shown := Configured{
		Config: config, Version: version, HasClientSecret: config.ClientSecret != "",
		RedirectURI: s.redirectURI(), ClientMetadataURL: s.metadataURL(server.TenantID),
	}
	shown.ClientSecret = ""
	return shown
}

// readSettings gives the defaults for a server that has none.
func (s *Service) readSettings(ctx context.Context, q db.Querier, server Server) (settings, error) {
	defaults := settings{Config: Config{RegistrationMode: ModeAuto}, ServerURL: server.URL}
	var sealed string
	err := q.GetContext(ctx, &sealed, `SELECT sealed FROM mcp_oauth_settings WHERE server_id = $1`, server.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return defaults, nil
	} else if err != nil {
		return defaults, err
	}
	stored, err := open[settings](s.options.Box, sealed, settingsColumn, server.ID)
	if err != nil || stored.ServerURL != server.URL {
		return defaults, err
	}
	return *stored, nil
}

func (s *Service) writeSettings(ctx context.Context, tx *db.Tx, server Server, stored settings) error {
	sealed, err := seal(s.options.Box, &stored, settingsColumn, server.ID)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO mcp_oauth_settings (server_id, sealed) VALUES ($1, $2)
		ON CONFLICT (server_id) DO UPDATE SET sealed = excluded.sealed`, server.ID, sealed)
	return err
}
