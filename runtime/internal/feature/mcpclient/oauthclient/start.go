package oauthclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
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
	// offlineAccess is the scope that some issuers require before they issue a refresh token.
	offlineAccess = "offline_access"
)

// StartResult is a pending sign-in, which waits for a person to open its authorization URL.
type StartResult struct {
	AuthorizationURL string   `json:"authorization_url" doc:"Open it in a browser. Whoever signs in there lends their account to the server's callers."`
	Issuer           string   `json:"issuer"`
	RegistrationMode string   `json:"registration_mode"`
	ClientID         string   `json:"client_id"`
	RedirectURI      string   `json:"redirect_uri"`
	Scopes           []string `json:"scopes"`
	StartedAt        db.Time  `json:"started_at"`
	ExpiresAt        db.Time  `json:"expires_at"`
}

// flow is a pending authorization code flow: everything that Finish needs.
type flow struct {
	Grant    oauthGrant `json:"grant"`
	Verifier string     `json:"verifier"`
	// RequireIss is set if the issuer's metadata promises an iss response parameter (RFC 9207).
	RequireIss bool `json:"names_issuer"`

	ServerName string  `json:"server_name"`
	StartedAt  db.Time `json:"started_at"`
	// UserID and KeyPrefix identify who started the sign-in, for the audit entry that Finish writes.
	UserID    string `json:"user_id"`
	KeyPrefix string `json:"key_prefix"`
	// SessionID is the only dashboard session that may finish the sign-in. If it is empty, any browser may.
	SessionID string `json:"browser,omitempty"`
}

// Start starts a sign-in for the server's shared token, replacing any pending sign-in. The current
// token keeps working until the new one is stored.
func (s *Service) Start(ctx context.Context, p access.Principal, server Server) (StartResult, error) {
	return s.StartInSession(ctx, p, server, "")
}

// StartInSession is Start for a sign-in that only the given dashboard session can finish.
func (s *Service) StartInSession(ctx context.Context, p access.Principal, server Server, sessionID string) (StartResult, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), server.checkHTTP()); err != nil {
		return StartResult{}, err
	}
	return s.start(ctx, p, server, SharedOwner, sessionID)
}

// StartOwn starts a sign-in for p's own token, which only the given dashboard session can finish.
// The token is then sent with p's calls, and with nobody else's.
func (s *Service) StartOwn(ctx context.Context, p access.Principal, server Server, sessionID string) (StartResult, error) {
	if err := cmp.Or(p.Require(access.OperatorWrite), server.checkOwner(p)); err != nil {
		return StartResult{}, err
	}
	if sessionID == "" {
		return StartResult{}, fault.Forbidden("an account of your own is connected from the dashboard")
	}
	started, err := s.start(ctx, p, server, p.UserID, sessionID)
	// Only admins see the cause: it may quote the server's URL, which may contain an API key.
	if f, ok := errors.AsType[*fault.Error](err); ok && !p.Scopes.Has(access.OperatorAdmin) {
		err = f.WithMessage("%s offers no sign-in that Dewee can use; an admin who tries it sees why", server.Name)
	}
	return started, err
}

func (s *Service) start(ctx context.Context, p access.Principal, server Server, owner, sessionID string) (StartResult, error) {
	if !isSecure(s.options.PublicURL) {
		return StartResult{}, oauthFailed("OAuth needs a GOCLAW_PUBLIC_URL with https://, or on loopback, for the browser to come back to")
	}
	stored, err := s.readState(ctx, server, owner)
	if err != nil {
		return StartResult{}, err
	}
	remoteCtx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	meta, err := s.discover(remoteCtx, server, stored.challenges, stored.settings.Config.Issuer)
	if err != nil {
		return StartResult{}, err
	}
	scopes := stored.scopesToRequest(meta)
	chosen, err := s.chooseClient(remoteCtx, server, stored.settings, meta.issuer, scopes)
	if err != nil {
		return StartResult{}, err
	}

	pending := flow{
		Grant: oauthGrant{
			ServerURL: server.URL, Resource: meta.resource, Client: chosen, Requested: scopes,
			TokenURL: meta.issuer.TokenEndpoint, RevocationURL: meta.issuer.RevocationEndpoint,
		},
		Verifier:   oauth2.GenerateVerifier(),
		RequireIss: meta.issuer.AuthorizationResponseIssParameterSupported,
		ServerName: server.Name, UserID: p.UserID, KeyPrefix: p.KeyPrefix, StartedAt: db.Now(), SessionID: sessionID,
	}
	state := rand.Text()
	cfg := oauth2.Config{ClientID: chosen.ID, RedirectURL: chosen.RedirectURI, Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: meta.issuer.AuthorizationEndpoint}}
	opts := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(pending.Verifier), oauth2.SetAuthURLParam("resource", meta.resource)}
	if slices.Contains(scopes, offlineAccess) {
		opts = append(opts, oauth2.ApprovalForce) // OpenID Connect ignores offline_access without prompt=consent
	}
	started := StartResult{
		AuthorizationURL: cfg.AuthCodeURL(state, opts...),
		Issuer:           chosen.Issuer, RegistrationMode: chosen.Mode, ClientID: chosen.ID, RedirectURI: chosen.RedirectURI,
		Scopes: scopes, StartedAt: pending.StartedAt, ExpiresAt: pending.StartedAt.Add(flowLifetime),
	}
	sealed, err := seal(s.options.Box, &pending, flowColumn, server.ID, owner)
	if err != nil {
		return StartResult{}, err
	}
	return started, s.writeLocked(ctx, server, func(tx *db.Tx) error {
		if err := s.bindClient(ctx, tx, server, stored.settings.Revision, chosen); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO mcp_oauth_flows (server_id, owner, tenant_id, state_hash, started_by, expires_at, claimed, failure, sealed)
			VALUES ($1, $2, $3, $4, $5, $6, FALSE, '', $7)
			ON CONFLICT (server_id, owner) DO UPDATE
			SET state_hash = $4, started_by = $5, expires_at = $6, claimed = FALSE, failure = '', sealed = $7`,
			server.ID, owner, server.TenantID, hashState(state), p.UserID, started.ExpiresAt, sealed)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "mcp_oauth.start", server.auditName(owner))
	})
}

// scopesToRequest returns the configured scopes or, if there are none, those that the server suggests
// and those of the previous sign-in. It adds the scopes named by insufficient_scope challenges.
func (stored storedState) scopesToRequest(meta discovery) []string {
	scopes := stored.settings.Config.Scopes
	if len(scopes) == 0 {
		scopes = meta.scopes
		if t := stored.token; t != nil && t.Grant.Client.Issuer == meta.issuer.Issuer {
			scopes = union(t.Grant.Requested, scopes)
		}
	}
	scopes = validScopes(scopes, strings.Fields(stored.challenges.StepUpScopes))
	// Never request offline_access alone, because it would replace the issuer's default scopes.
	if len(scopes) > 0 && slices.Contains(meta.issuer.ScopesSupported, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	return scopes
}

// bindClient saves which issuer the client belongs to, so that its secret is never sent to another issuer. It
// also saves a dynamic registration for reuse. It fails if the configuration is no longer at revision.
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

// hashState hashes the state parameter for storage, so that a database reader cannot forge a callback.
func hashState(state string) string { return access.Secret(state).Digest().String() }
