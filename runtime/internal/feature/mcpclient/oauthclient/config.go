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

// The registration modes. cimd is a client ID metadata document, and dcr dynamic client registration.
const (
	ModeAuto          = "auto"
	ModePreRegistered = "pre_registered"
	ModeCIMD          = "cimd"
	ModeDCR           = "dcr"
)

// The client authentication methods of the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// Modes and AuthMethods are the valid values of Config.RegistrationMode and Config.AuthMethod.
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

// ConfigResult is a Config for display: without the client secret, and with the URLs needed to register a client.
type ConfigResult struct {
	Config

	Version           int64  `json:"version" doc:"0 until it is first configured."`
	HasClientSecret   bool   `json:"has_client_secret"`
	RedirectURI       string `json:"redirect_uri"`
	ClientMetadataURL string `json:"client_metadata_url"`
}

// settings is the stored form of a Config.
type settings struct {
	Config Config `json:"config"`
	// ServerURL is the URL that the settings were made for. If the server's URL differs, they are ignored.
	ServerURL string `json:"server_url"`
	// Revision is a new id each time an admin sets the Config. It is empty until the first time.
	Revision string `json:"revision"`
	// Edits counts the changes to Config since it was first set.
	Edits int64 `json:"edits,omitzero"`
	// Registered is the client from the latest dynamic client registration.
	Registered *client `json:"registered,omitempty"`
}

// version is the number that a precondition on the Config is checked against.
func (s settings) version() int64 {
	if s.Revision == "" {
		return 0
	}
	return s.Edits + 1
}

func (c Config) preRegistered() bool { return c.ClientID != "" && c.RegistrationMode != ModeCIMD }

// normalize trims pasted values, fills in the default mode, and validates the result.
func (c Config) normalize() (Config, error) {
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
	case len(c.Scopes) > maxScopes || slices.ContainsFunc(c.Scopes, isInvalidScope):
		return c, fault.Invalid("scopes takes at most %d names, each of printable ASCII without quotes or backslashes", maxScopes)
	}
	return c, nil
}

// Config returns a server's configuration.
func (s *Service) Config(ctx context.Context, p access.Principal, server Server) (ConfigResult, error) {
	if err := cmp.Or(p.Require(access.OperatorRead), server.checkHTTP()); err != nil {
		return ConfigResult{}, err
	}
	stored, err := s.readSettings(ctx, s.db, server)
	return s.redactConfig(server, stored.Config, stored.version()), err
}

// Configure replaces a server's configuration, which the next sign-in uses. Existing tokens are kept.
func (s *Service) Configure(ctx context.Context, p access.Principal, server Server, input Config, precondition db.Precondition) (ConfigResult, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), server.checkHTTP()); err != nil {
		return ConfigResult{}, err
	}
	cfg, err := input.normalize()
	if err != nil {
		return ConfigResult{}, err
	}
	var oldVersion int64
	err = s.writeLocked(ctx, server, func(tx *db.Tx) error {
		stored, err := s.readSettings(ctx, tx, server)
		if err != nil {
			return err
		}
		oldVersion = stored.version()
		if err := precondition.Check(tx, "the OAuth configuration of "+server.Name, oldVersion); err != nil {
			return err
		}
		old := stored.Config
		sameClient := cfg.preRegistered() && cfg.ClientID == old.ClientID && (cfg.Issuer == "" || old.Issuer == "" || sameIssuer(cfg.Issuer, old.Issuer))
		if sameClient && cfg.ClientSecret == "" && cfg.AuthMethod != authNone {
			cfg.ClientSecret, cfg.Issuer = old.ClientSecret, cmp.Or(cfg.Issuer, old.Issuer)
		}
		if err := s.replaceConfig(ctx, tx, server, cfg, oldVersion); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "mcp_oauth.configure", server.Name)
	})
	return s.redactConfig(server, cfg, precondition.Version(oldVersion, oldVersion+1)), err
}

// Export returns a server's configuration, including the client secret, or nil if it is not configured.
// Tokens are never exported: if two instances used the same refresh token, the issuer would revoke it.
func (s *Service) Export(ctx context.Context, q db.Querier, server Server) (*Config, error) {
	stored, err := s.readSettings(ctx, q, server)
	if err != nil || stored.Revision == "" {
		return nil, err
	}
	return &stored.Config, nil
}

// Import stores a Config from Export. The caller checks permissions and writes the audit entry.
func (s *Service) Import(ctx context.Context, tx *db.Tx, server Server, exported Config) error {
	cfg, err := exported.normalize()
	if err := cmp.Or(server.checkHTTP(), err); err != nil {
		return err
	}
	return s.replaceConfig(ctx, tx, server, cfg, 0)
}

// replaceConfig stores cfg, and drops the old configuration's dynamic registration, pending sign-ins and challenges.
func (s *Service) replaceConfig(ctx context.Context, tx *db.Tx, server Server, cfg Config, edits int64) error {
	if err := deleteFrom(ctx, tx, []string{flowsTable, challengesTable}, `server_id = $1`, server.ID); err != nil {
		return err
	}
	return s.writeSettings(ctx, tx, server, settings{Config: cfg, ServerURL: server.URL, Revision: db.NewID(), Edits: edits})
}

func (s *Service) redactConfig(server Server, cfg Config, version int64) ConfigResult {
	out := ConfigResult{
		Config: cfg, Version: version, HasClientSecret: cfg.ClientSecret != "",
		RedirectURI: s.redirectURI(), ClientMetadataURL: s.metadataURL(server.TenantID),
	}
	out.ClientSecret = ""
	return out
}

// readSettings returns the defaults if no settings are stored for the server's URL.
func (s *Service) readSettings(ctx context.Context, q db.Querier, server Server) (settings, error) {
	defaults := settings{Config: Config{RegistrationMode: ModeAuto}, ServerURL: server.URL}
	var sealed string
	err := q.GetContext(ctx, &sealed, `SELECT sealed FROM mcp_oauth_settings WHERE server_id = $1`, server.ID)
	if errors.Is(err, sql.ErrNoRows) {
		return defaults, nil
	} else if err != nil {
		return defaults, err
	}
	stored, err := unseal[settings](s.options.Box, sealed, settingsColumn, server.ID)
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
