package oauthclient

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// The public paths that browsers and issuers request.
const (
	CallbackPath = "/v1/mcp/oauth/callback"
	// MetadataPath is followed by a tenant's id. Each tenant is a separate OAuth client, so that an
	// issuer never applies one tenant's consent to another.
	MetadataPath = "/v1/mcp/oauth/clients/"
)

// client is our OAuth client at one issuer.
type client struct {
	Mode        string `json:"mode"`
	Issuer      string `json:"issuer"`
	ID          string `json:"id"`
	Secret      string `json:"secret,omitempty"`
	AuthMethod  string `json:"auth_method"`
	RedirectURI string `json:"redirect_uri"`

	// For a dynamic registration: the scopes that it was made with, and when its secret expires.
	Scopes    []string `json:"scopes,omitempty"`
	ExpiresAt db.Time  `json:"expires_at,omitzero"`
}

// applyRotatedSecret replaces c's secret with the configured secret, if cfg is for the same client.
func (c *client) applyRotatedSecret(cfg Config) {
	if cfg.ClientSecret != "" && cfg.ClientID == c.ID && (cfg.Issuer == "" || sameIssuer(cfg.Issuer, c.Issuer)) {
		c.Secret = cfg.ClientSecret
	}
}

// ClientMetadata is a client ID metadata document. In the mode cimd, its URL is the client id.
type ClientMetadata struct {
	ClientID string `json:"client_id"`
	oauthex.ClientRegistrationMetadata
}

// ClientMetadata returns a tenant's document. It does no lookup, so it cannot reveal which tenants exist.
func (s *Service) ClientMetadata(tenantID string) ClientMetadata {
	return ClientMetadata{ClientID: s.metadataURL(tenantID), ClientRegistrationMetadata: s.registrationMetadata(authNone)}
}

func (s *Service) redirectURI() string { return s.options.PublicURL + CallbackPath }

func (s *Service) metadataURL(tenantID string) string {
	return s.options.PublicURL + MetadataPath + tenantID
}

func (s *Service) registrationMetadata(authMethod string) oauthex.ClientRegistrationMetadata {
	applicationType := "web"
	if u, err := url.Parse(s.options.PublicURL); err == nil && isLoopback(u) {
		applicationType = "native"
	}
	return oauthex.ClientRegistrationMetadata{
		ClientName:              "Dewee",
		ApplicationType:         applicationType,
		RedirectURIs:            []string{s.redirectURI()},
		GrantTypes:              []string{"authorization_code", "refresh_token"},
		ResponseTypes:           []string{"code"},
		TokenEndpointAuthMethod: authMethod,
	}
}

// isDocumentURL reports whether a URL can be a client id: HTTPS, not on loopback, and with a path.
func isDocumentURL(rawURL string) bool {
	u, err := url.Parse(rawURL)
	return err == nil && isSecure(rawURL) && !isLoopback(u) && len(u.Path) > 1
}

// chooseClient returns the client for the configured mode. The mode auto prefers a pre-registered
// client, then a client ID metadata document, then dynamic client registration.
func (s *Service) chooseClient(ctx context.Context, server Server, stored settings, issuer *oauthex.AuthServerMeta, scopes []string) (client, error) {
	cfg, mode := stored.Config, stored.Config.RegistrationMode
	chosen := client{Issuer: issuer.Issuer, AuthMethod: authNone, RedirectURI: s.redirectURI()}
	document := cmp.Or(cfg.ClientID, s.metadataURL(server.TenantID))
	switch {
	case cfg.preRegistered():
		chosen.Mode, chosen.ID, chosen.Secret = ModePreRegistered, cfg.ClientID, cfg.ClientSecret
		chosen.AuthMethod = chooseAuthMethod(cfg.AuthMethod, chosen.Secret, issuer)
	case mode != ModeDCR && issuer.ClientIDMetadataDocumentSupported && isDocumentURL(document):
		chosen.Mode, chosen.ID = ModeCIMD, document
	case mode == ModeCIMD && issuer.ClientIDMetadataDocumentSupported:
		return chosen, oauthFailed("the mode cimd needs a GOCLAW_PUBLIC_URL with https:// that the authorization server can reach")
	case mode == ModeCIMD:
		return chosen, oauthFailed("the authorization server takes no client ID metadata documents; choose another registration mode")
	case stored.Registered.isReusable(chosen, scopes):
		chosen = *stored.Registered
	case issuer.RegistrationEndpoint == "":
		return chosen, oauthFailed("the authorization server does not register clients by itself. %s", s.manualSetupHint(server))
	default:
		return s.register(ctx, server, chosen, issuer, scopes)
	}
	return chosen, nil
}

func (s *Service) manualSetupHint(server Server) string {
	return "Register a client there with the redirect URI " + s.redirectURI() +
		", then run `dewee mcp oauth config " + server.Name + " --registration-mode pre_registered --client-id ID`"
}

// isReusable reports whether c, an earlier registration or nil, can be used for a new sign-in.
func (c *client) isReusable(wanted client, scopes []string) bool {
	return c != nil && c.Issuer == wanted.Issuer && c.RedirectURI == wanted.RedirectURI && len(difference(scopes, c.Scopes)) == 0 &&
		(c.ExpiresAt == 0 || time.Until(c.ExpiresAt.Std()) > flowLifetime)
}

// register does dynamic client registration (RFC 7591). It asks for a public client if the issuer allows.
func (s *Service) register(ctx context.Context, server Server, c client, issuer *oauthex.AuthServerMeta, scopes []string) (client, error) {
	req := s.registrationMetadata(authNone)
	if i := slices.IndexFunc(AuthMethods, func(method string) bool { return slices.Contains(issuer.TokenEndpointAuthMethodsSupported, method) }); i >= 0 {
		req.TokenEndpointAuthMethod = AuthMethods[i]
	}
	req.Scope = strings.Join(scopes, " ")
	resp, err := oauthex.RegisterClient(ctx, issuer.RegistrationEndpoint, &req, s.http)
	if err != nil {
		f := toFault("the registration endpoint", err)
		return c, f.WithMessage("%s. %s", f.Message, s.manualSetupHint(server))
	}
	c.Mode, c.ID, c.Secret, c.Scopes = ModeDCR, resp.ClientID, resp.ClientSecret, scopes
	c.AuthMethod = chooseAuthMethod(resp.TokenEndpointAuthMethod, c.Secret, issuer)
	if !resp.ClientSecretExpiresAt.IsZero() {
		c.ExpiresAt = db.At(resp.ClientSecretExpiresAt)
	}
	return c, nil
}

// chooseAuthMethod picks the client authentication method in advance. Trying one after another, as
// x/oauth2 does by default, would send an authorization code twice.
func chooseAuthMethod(preferred, secret string, issuer *oauthex.AuthServerMeta) string {
	supported := issuer.TokenEndpointAuthMethodsSupported
	switch {
	case secret == "":
		return authNone
	case slices.Contains(AuthMethods, preferred):
		return preferred
	case len(supported) == 0 || slices.Contains(supported, authBasic):
		return authBasic
	case slices.Contains(supported, authPost):
		return authPost
	}
	return authNone
}

// deleteRegistration drops a client that its issuer no longer knows, so the next sign-in registers again.
func (s *Service) deleteRegistration(ctx context.Context, server Server, unknown client) {
	err := s.writeLocked(ctx, server, func(tx *db.Tx) error {
		stored, err := s.readSettings(ctx, tx, server)
		if err != nil || stored.Registered == nil || stored.Registered.ID != unknown.ID {
			return err
		}
		stored.Registered = nil
		return s.writeSettings(ctx, tx, server, stored)
	})
	s.warn(err, "cannot forget a client that its issuer has disowned", server)
}
