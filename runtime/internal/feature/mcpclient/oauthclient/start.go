package oauthclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

const (
	// flowLifetime is how long a person has to sign in.
	flowLifetime = 10 * time.Minute
	// startTimeout bounds discovery and registration together.
	startTimeout = 30 * time.Second
	// offlineAccess is the scope without which some issuers give no refresh token.
	offlineAccess = "offline_access"
)

// Started is a sign-in that waits for a person.
type Started struct {
	AuthorizationURL string   `json:"authorization_url" doc:"Open it in a browser. Whoever signs in there lends their account to the server's callers."`
	Issuer           string   `json:"issuer"`
	RegistrationMode string   `json:"registration_mode"`
	ClientID         string   `json:"client_id"`
	RedirectURI      string   `json:"redirect_uri"`
	Scopes           []string `json:"scopes"`
	StartedAt        db.Time  `json:"started_at"`
	ExpiresAt        db.Time  `json:"expires_at"`
}

// flow is all that finishing a sign-in needs.
type flow struct {
	Grant    grant  `json:"grant"`
	Verifier string `json:"verifier"`
	// NamesIssuer says that the issuer promised an iss parameter (RFC 9207).
	NamesIssuer bool `json:"names_issuer"`

	ServerName string  `json:"server_name"`
	StartedAt  db.Time `json:"started_at"`
	// UserID and KeyPrefix are who started it, for the audit entry at its end.
	UserID    string `json:"user_id"`
	KeyPrefix string `json:"key_prefix"`
	// Browser is the dashboard session that alone may finish it. If it is empty, any browser may.
	Browser string `json:"browser,omitempty"`
}

// Start begins a sign-in for the server's shared token, in place of any that is
// under way. The present token works until the new one arrives.
func (s *Service) Start(ctx context.Context, p access.Principal, server Server) (Started, error) {
	return s.StartIn(ctx, p, server, "")
}

// StartIn is Start for a sign-in that only this dashboard session can finish.
func (s *Service) StartIn(ctx context.Context, p access.Principal, server Server, browser string) (Started, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), server.checkHTTP()); err != nil {
		return Started{}, err
	}
	return s.start(ctx, p, server, Shared, browser)
}

func (s *Service) start(ctx context.Context, p access.Principal, server Server, owner, browser string) (Started, error) {
	if !isSecure(s.options.PublicURL) {
		return Started{}, unusable("OAuth needs a GOCLAW_PUBLIC_URL with https://, or on loopback, for the browser to come back to")
	}
	before, err := s.readStanding(ctx, server, owner)
	if err != nil {
		return Started{}, err
	}
	remote, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	found, err := s.discover(remote, server, before.demands, before.settings.Config.Issuer)
	if err != nil {
		return Started{}, err
	}
	scopes := before.scopesToRequest(found)
	chosen, err := s.chooseClient(remote, server, before.settings, found.issuer, scopes)
	if err != nil {
		return Started{}, err
	}

	begun := flow{
		Grant: grant{
			ServerURL: server.URL, Resource: found.resource, Client: chosen, Requested: scopes,
			TokenURL: found.issuer.TokenEndpoint, RevocationURL: found.issuer.RevocationEndpoint,
		},
		Verifier:    oauth2.GenerateVerifier(),
		NamesIssuer: found.issuer.AuthorizationResponseIssParameterSupported,
		ServerName:  server.Name, UserID: p.UserID, KeyPrefix: p.KeyPrefix, StartedAt: db.Now(), Browser: browser,
	}
	state := rand.Text()
	request := oauth2.Config{ClientID: chosen.ID, RedirectURL: chosen.RedirectURI, Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: found.issuer.AuthorizationEndpoint}}
	parameters := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(begun.Verifier), oauth2.SetAuthURLParam("resource", found.resource)}
	if slices.Contains(scopes, offlineAccess) {
		parameters = append(parameters, oauth2.ApprovalForce) // OpenID Connect ignores that scope without it
	}
	started := Started{
		AuthorizationURL: request.AuthCodeURL(state, parameters...),
		Issuer:           chosen.Issuer, RegistrationMode: chosen.Mode, ClientID: chosen.ID, RedirectURI: chosen.RedirectURI,
		Scopes: scopes, StartedAt: begun.StartedAt, ExpiresAt: db.At(begun.StartedAt.Std().Add(flowLifetime)),
	}
	sealed, err := seal(s.options.Box, &begun, flowColumn, server.ID, owner)
	if err != nil {
		return Started{}, err
	}
	return started, s.change(ctx, server, func(tx *db.Tx) error {
		if err := s.bindClient(ctx, tx, server, before.settings.Revision, chosen); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO mcp_oauth_flows (server_id, owner, tenant_id, state_hash, started_by, expires_at, claimed, failure, sealed)
			VALUES ($1, $2, $3, $4, $5, $6, FALSE, '', $7)
			ON CONFLICT (server_id, owner) DO UPDATE
			SET state_hash = $4, started_by = $5, expires_at = $6, claimed = FALSE, failure = '', sealed = $7`,
			server.ID, owner, server.TenantID, hashOf(state), p.UserID, started.ExpiresAt, sealed)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "mcp_oauth.start", server.auditName(owner))
	})
}

// scopesToRequest starts from the configured scopes, or else from the server's
// suggestion and those asked for last time, and adds what refused calls needed.
func (before standing) scopesToRequest(found discovery) []string {
	scopes := before.settings.Config.Scopes
	if len(scopes) == 0 {
		scopes = found.scopes
		if t := before.token; t != nil && t.Grant.Client.Issuer == found.issuer.Issuer {
			scopes = union(t.Grant.Requested, scopes)
		}
	}
	scopes = usable(scopes, strings.Fields(before.demands.StepUpScopes))
	// Asked for alone, it would replace the issuer's default scopes.
	if len(scopes) > 0 && slices.Contains(found.issuer.ScopesSupported, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	return scopes
}

// bindClient ties the client to its issuer, before any secret is sent there.
func (s *Service) bindClient(ctx context.Context, tx *db.Tx, server Server, revision string, chosen client) error {
	stored, err := s.readSettings(ctx, tx, server)
	switch {
	case err != nil:
		return err
	case stored.Revision != revision, stored.Config.Issuer != "" && !sameIssuer(stored.Config.Issuer, chosen.Issuer):
		return fault.Conflict("the OAuth configuration of %s changed just now; start again", server.Name)
	case chosen.Mode == ModePreRegistered:
		if stored.Config.Issuer != chosen.Issuer {
			stored.Edits++
		}
		stored.Config.Issuer = chosen.Issuer
	case chosen.Mode == ModeDCR:
		stored.Registered = &chosen
	}
	return s.writeSettings(ctx, tx, server, stored)
}

// hashOf keeps a state out of the database, where reading it would let one answer in the issuer's place.
func hashOf(state string) string {
	sum := sha256.Sum256([]byte(state))
	return hex.EncodeToString(sum[:])
}
