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

// The paths that browsers and issuers ask for, without a credential.
const (
	CallbackPath = "/v1/mcp/oauth/callback"
	// MetadataPath is followed by a tenant's id. Each tenant is a client of its
	// own, so that consent given to one is never taken as given to another.
	MetadataPath = "/v1/mcp/oauth/clients/"
)

// client is who we are to one issuer.
type client struct {
	Mode        string `json:"mode"`
	Issuer      string `json:"issuer"`
	ID          string `json:"id"`
	Secret      string `json:"secret,omitempty"`
	AuthMethod  string `json:"auth_method"`
	RedirectURI string `json:"redirect_uri"`

	// The limits of a dynamic registration.
	Scopes    []string `json:"scopes,omitempty"`
	ExpiresAt db.Time  `json:"expires_at,omitzero"`
}

// takeRotatedSecret gives the client of an earlier sign-in the secret that is configured for it now.
func (c *client) takeRotatedSecret(config Config) {
	if config.ClientSecret != "" && config.ClientID == c.ID && (config.Issuer == "" || sameIssuer(config.Issuer, c.Issuer)) {
		c.Secret = config.ClientSecret
	}
}

// ClientMetadata is the document to which a client id points in the mode cimd.
type ClientMetadata struct {
	ClientID string `json:"client_id"`
	oauthex.ClientRegistrationMetadata
}

// ClientMetadata describes a tenant as a client. It reads nothing, so it does not tell which tenants exist.
func (s *Service) ClientMetadata(tenantID string) ClientMetadata {
	return ClientMetadata{ClientID: s.metadataURL(tenantID), ClientRegistrationMetadata: s.introduction(authNone)}
}

func (s *Service) redirectURI() string { return s.options.PublicURL + CallbackPath }

func (s *Service) metadataURL(tenantID string) string {
	return s.options.PublicURL + MetadataPath + tenantID
}

func (s *Service) introduction(authMethod string) oauthex.ClientRegistrationMetadata {
	applicationType := "web"
	if home, err := url.Parse(s.options.PublicURL); err == nil && isLoopback(home) {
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

// isDocumentURL reports whether an issuer elsewhere could fetch a client's metadata from a URL.
func isDocumentURL(rawURL string) bool {
	u, err := url.Parse(rawURL)
	return err == nil && isSecure(rawURL) && !isLoopback(u) && len(u.Path) > 1
}

// chooseClient follows the configured mode. Under auto that is a pre-registered
// client, else a metadata document, else dynamic registration.
func (s *Service) chooseClient(ctx context.Context, server Server, stored settings, issuer *oauthex.AuthServerMeta, scopes []string) (client, error) {
	config, mode := stored.Config, stored.Config.RegistrationMode
	chosen := client{Issuer: issuer.Issuer, AuthMethod: authNone, RedirectURI: s.redirectURI()}
	document := cmp.Or(config.ClientID, s.metadataURL(server.TenantID))
	switch {
	case config.preRegistered():
		chosen.Mode, chosen.ID, chosen.Secret = ModePreRegistered, config.ClientID, config.ClientSecret
		chosen.AuthMethod = authMethod(config.AuthMethod, chosen.Secret, issuer)
	case mode != ModeDCR && issuer.ClientIDMetadataDocumentSupported && isDocumentURL(document):
		chosen.Mode, chosen.ID = ModeCIMD, document
	case mode == ModeCIMD && issuer.ClientIDMetadataDocumentSupported:
		return chosen, unusable("the mode cimd needs a GOCLAW_PUBLIC_URL with https:// that the authorization server can reach")
	case mode == ModeCIMD:
		return chosen, unusable("the authorization server takes no client ID metadata documents; choose another registration mode")
	case stored.Registered.serves(chosen, scopes):
		chosen = *stored.Registered
	case issuer.RegistrationEndpoint == "":
		return chosen, unusable("the authorization server does not register clients by itself. %s", s.registerByHand(server))
	default:
		return s.register(ctx, server, chosen, issuer, scopes)
	}
	return chosen, nil
}

func (s *Service) registerByHand(server Server) string {
	return "Register a client there with the redirect URI " + s.redirectURI() +
		", then run `dewee mcp oauth config " + server.Name + " --registration-mode pre_registered --client-id ID`"
}

// serves reports whether an earlier registration, if any, still fits.
func (c *client) serves(wanted client, scopes []string) bool {
	return c != nil && c.Issuer == wanted.Issuer && c.RedirectURI == wanted.RedirectURI && len(without(scopes, c.Scopes)) == 0 &&
		(c.ExpiresAt == 0 || time.Until(c.ExpiresAt.Std()) > flowLifetime)
}

// register gets a client by RFC 7591: a public one, unless the issuer has none.
func (s *Service) register(ctx context.Context, server Server, c client, issuer *oauthex.AuthServerMeta, scopes []string) (client, error) {
	asked := s.introduction(authNone)
	if i := slices.IndexFunc(AuthMethods, func(method string) bool { return slices.Contains(issuer.TokenEndpointAuthMethodsSupported, method) }); i >= 0 {
		asked.TokenEndpointAuthMethod = AuthMethods[i]
	}
	asked.Scope = strings.Join(scopes, " ")
	given, err := oauthex.RegisterClient(ctx, issuer.RegistrationEndpoint, &asked, s.http)
	if err != nil {
		failure := explain("the registration endpoint", err)
		return c, failure.Reword("%s. %s", failure.Message, s.registerByHand(server))
	}
	c.Mode, c.ID, c.Secret, c.Scopes = ModeDCR, given.ClientID, given.ClientSecret, scopes
	c.AuthMethod = authMethod(given.TokenEndpointAuthMethod, c.Secret, issuer)
	if !given.ClientSecretExpiresAt.IsZero() {
		c.ExpiresAt = db.At(given.ClientSecretExpiresAt)
	}
	return c, nil
}

// authMethod settles how a client proves itself, so that no code is ever tried twice.
func authMethod(stated, secret string, issuer *oauthex.AuthServerMeta) string {
	supported := issuer.TokenEndpointAuthMethodsSupported
	switch {
	case secret == "":
		return authNone
	case slices.Contains(AuthMethods, stated):
		return stated
	case len(supported) == 0 || slices.Contains(supported, authBasic):
		return authBasic
	case slices.Contains(supported, authPost):
		return authPost
	}
	return authNone
}

// forgetRegistration makes the next sign-in register anew, once the issuer has disowned a client.
func (s *Service) forgetRegistration(ctx context.Context, server Server, disowned client) {
	err := s.change(ctx, server, func(tx *db.Tx) error {
		stored, err := s.readSettings(ctx, tx, server)
		if err != nil || stored.Registered == nil || stored.Registered.ID != disowned.ID {
			return err
		}
		stored.Registered = nil
		return s.writeSettings(ctx, tx, server, stored)
	})
	s.warn(err, "cannot forget a client that its issuer has disowned", server)
}
