package authserver

import (
	"context"
	"database/sql"
	"errors"
	"regexp"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

const (
	refreshPrefix = "goclaw_rt_"
	// familyLength is the length of the prefix that all the refresh tokens of one grant share. The prefix
	// finds the grant, so reuse of an old token is detected even after the token's row has been deleted.
	familyLength = len(refreshPrefix) + 32
	// reuseWindow is how long after its first use a refresh token works even if it is superseded.
	// The processes of one client share a token, and tend to refresh at the same moment.
	reuseWindow = 10 * time.Second
	// maxTokens limits three counts of a grant separately: its access tokens, its unused refresh tokens, and its
	// used refresh tokens that are not superseded.
	maxTokens = 64
)

var (
	codeVerifierPattern = regexp.MustCompile(`^[\w.~-]{43,128}$`)

	errNoGrant = oauthError(CodeInvalidGrant, "the code or token is unknown, expired or revoked, or another client's: sign in again")
	errReused  = oauthError(CodeInvalidGrant, "the code or token was already used, so the connection has been ended: sign in again")
)

// TokenResponse is a successful response of the token endpoint (RFC 6749, 5.1).
type TokenResponse struct {
	Access    access.Secret `json:"access_token"`
	Type      string        `json:"token_type"`
	ExpiresIn int           `json:"expires_in"`
	Refresh   access.Secret `json:"refresh_token"`
	Scope     string        `json:"scope"`
}

// CodeRequest is a token request with the grant type authorization_code.
type CodeRequest struct {
	Code     access.Secret
	Verifier string
	// RedirectURI and Resource are optional. If set, they must match the authorization request.
	RedirectURI, Resource string
}

// ExchangeCode exchanges an authorization code for tokens. A second use of the code revokes the grant,
// because one of the two callers must have stolen the code.
func (s *Service) ExchangeCode(ctx context.Context, client Credentials, req CodeRequest) (TokenResponse, error) {
	g, err := s.findGrant(ctx, client, `g.code_hash = $1`, req.Code)
	switch {
	case err != nil:
		return TokenResponse{}, err
	// Check PKCE before reuse, so that someone who has only seen the code cannot get the grant revoked.
	case !codeVerifierPattern.MatchString(req.Verifier) || !constantTimeEqual(oauth2.S256ChallengeFromVerifier(req.Verifier), g.Challenge):
		return TokenResponse{}, oauthError(CodeInvalidGrant, "code_verifier does not match the code_challenge")
	case req.RedirectURI != "" && req.RedirectURI != g.RedirectURI:
		return TokenResponse{}, oauthError(CodeInvalidGrant, "redirect_uri is not that of the authorization request")
	}
	family := access.Mint(refreshPrefix)
	return s.issueTokens(ctx, g, req.Resource, family, func(tx *db.Tx) (bool, error) {
		changed, err := tx.ExecCount(ctx, `UPDATE oauth_grants SET family_hash = $1 WHERE key_id = $2 AND family_hash IS NULL`, family.Digest().String(), g.ID)
		return changed > 0, err
	})
}

// Refresh exchanges a refresh token for a new access token and a new refresh token.
//
// Each process of a client has a copy of the refresh token, and may present it hours after another did. So a refresh
// token can be reused, and each use returns a separate pair. It is superseded once a refresh token issued in
// exchange for it is used. Presenting a superseded token more than reuseWindow after its first use revokes the
// grant, because that token has probably been stolen.
func (s *Service) Refresh(ctx context.Context, client Credentials, token access.Secret, resource string) (TokenResponse, error) {
	g, err := s.findGrant(ctx, client, `g.family_hash = $1`, familyOf(token))
	if err != nil {
		return TokenResponse{}, err
	}
	if s.refreshLimit.CountRequest(g.ID, time.Now()) > 0 {
		return TokenResponse{}, fault.New(fault.KindUnavailable, CodeUnavailable, "this connection is refreshed too often")
	}
	cutoff := db.Now().Add(-reuseWindow) // measured on arrival, so that waiting for the lock does not count
	return s.issueTokens(ctx, g, resource, token, func(tx *db.Tx) (bool, error) { return useRefreshToken(ctx, tx, g.ID, token, cutoff) })
}

// useRefreshToken marks a token as used, and its parent as superseded. It returns false if the
// token is unknown, or if it is superseded and was first used at or before cutoff.
func useRefreshToken(ctx context.Context, tx *db.Tx, grantID string, token access.Secret, cutoff db.Time) (bool, error) {
	var parentHash string
	err := tx.GetContext(ctx, &parentHash, `
		UPDATE oauth_refresh_tokens SET used_at = COALESCE(NULLIF(used_at, 0), $1)
		WHERE key_id = $2 AND hash = $3 AND (NOT superseded OR used_at > $4) RETURNING parent_hash`, db.Now(), grantID, token.Digest().String(), cutoff)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = tx.ExecContext(ctx, `UPDATE oauth_refresh_tokens SET superseded = TRUE WHERE key_id = $1 AND hash = $2`, grantID, parentHash)
	return true, err
}

// Revoke revokes the grant of an access or refresh token (RFC 7009). A token that is unknown, or
// that belongs to another client, is ignored.
func (s *Service) Revoke(ctx context.Context, client Credentials, token access.Secret) error {
	where := `k.id = (SELECT key_id FROM api_key_secrets WHERE hash = $1)`
	if strings.HasPrefix(string(token), refreshPrefix) {
		where, token = `g.family_hash = $1`, familyOf(token)
	}
	g, err := s.findGrant(ctx, client, where, token)
	if errors.Is(err, errNoGrant) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error { return revokeGrant(ctx, tx, g.principal(), g.ID, "app.revoke") })
}

func familyOf(token access.Secret) access.Secret { return token[:min(len(token), familyLength)] }

// findGrant authenticates the client, and finds its active grant by the hash of a code or token. It
// only reads, so requests with invented values never wait for the database's write lock.
func (s *Service) findGrant(ctx context.Context, client Credentials, where string, secret access.Secret) (g grantRow, err error) {
	if err := s.authenticate(ctx, client); err != nil {
		return g, err
	}
	err = s.db.GetContext(ctx, &g, selectGrants+` WHERE `+where+` AND k.client_id = $2 AND k.revoked_at = 0 AND k.expires_at > $3`,
		secret.Digest().String(), client.ID, db.Now())
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoGrant
	}
	return g, err
}

// issueTokens issues new tokens if consume accepts the client's code or refresh token. Otherwise it
// revokes the grant. parent is the refresh token presented or, for a code, the new family prefix.
func (s *Service) issueTokens(ctx context.Context, g grantRow, indicator string, parent access.Secret, consume func(*db.Tx) (bool, error)) (TokenResponse, error) {
	if err := s.checkResource(g, indicator); err != nil {
		return TokenResponse{}, err
	}
	tokens := TokenResponse{
		Access: access.Mint(g.Prefix), Refresh: access.Mint(string(familyOf(parent))),
		Type: "Bearer", ExpiresIn: int(accessLifetime.Seconds()), Scope: g.Granted.String(),
	}
	var accepted bool
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		// The UPDATE also locks the grant's row, which serializes refreshes and revocation across replicas.
		updated, err := tx.ExecCount(ctx, `UPDATE api_keys SET expires_at = $1 WHERE id = $2 AND revoked_at = 0`, db.Now().Add(idleLifetime), g.ID)
		if err != nil {
			return err
		}
		if updated == 0 {
			return errNoGrant
		}
		if accepted, err = consume(tx); err != nil {
			return err
		}
		if !accepted {
			return revokeGrant(ctx, tx, g.principal(), g.ID, "app.token_reused")
		}
		return storeTokens(ctx, tx, g.ID, parent, tokens)
	})
	switch {
	case err != nil:
		return TokenResponse{}, err
	case !accepted:
		return TokenResponse{}, errReused
	}
	return tokens, nil
}

// checkResource checks that the grant's endpoint is still enabled, and matches the resource indicator, if any.
func (s *Service) checkResource(g grantRow, indicator string) error {
	if indicator == "" {
		indicator = s.issuer + g.Resource
	}
	switch resource, problem := s.findResource(indicator); {
	case problem != nil:
		return problem
	case resource.Path != g.Resource:
		return oauthError(CodeInvalidTarget, "this connection is for %s alone", s.issuer+g.Resource)
	}
	return nil
}

// storeTokens saves the hashes of new tokens, after deleting the grant's oldest to stay within maxTokens.
func storeTokens(ctx context.Context, tx *db.Tx, id string, parent access.Secret, tokens TokenResponse) error {
	for _, step := range []struct {
		statement string
		args      []any
	}{
		{`DELETE FROM api_key_secrets WHERE key_id = $1 AND hash NOT IN (
			SELECT hash FROM api_key_secrets WHERE key_id = $1 ORDER BY expires_at DESC LIMIT $2)`, []any{id, maxTokens - 1}},
		{`DELETE FROM oauth_refresh_tokens WHERE key_id = $1 AND superseded AND used_at <= $2`, []any{id, db.Now().Add(-2 * reuseWindow)}},
		{`DELETE FROM oauth_refresh_tokens WHERE key_id = $1 AND used_at > 0 AND NOT superseded AND hash NOT IN (
			SELECT hash FROM oauth_refresh_tokens WHERE key_id = $1 AND NOT superseded ORDER BY used_at DESC LIMIT $2)`, []any{id, maxTokens}},
		{`DELETE FROM oauth_refresh_tokens WHERE key_id = $1 AND used_at = 0 AND hash NOT IN (
			SELECT hash FROM oauth_refresh_tokens WHERE key_id = $1 AND used_at = 0 ORDER BY created_at DESC LIMIT $2)`, []any{id, maxTokens - 1}},
		{`INSERT INTO api_key_secrets (key_id, hash, expires_at) VALUES ($1, $2, $3)`,
			[]any{id, tokens.Access.Digest().String(), db.Now().Add(accessLifetime)}},
		{`INSERT INTO oauth_refresh_tokens (key_id, hash, parent_hash, created_at) VALUES ($1, $2, $3, $4)`,
			[]any{id, tokens.Refresh.Digest().String(), parent.Digest().String(), db.Now()}},
		{`UPDATE oauth_grants SET renewed_at = $2 WHERE key_id = $1`, []any{id, db.Now()}},
	} {
		if _, err := tx.ExecContext(ctx, step.statement, step.args...); err != nil {
			return err
		}
	}
	return nil
}

// revokeGrant revokes a grant and so all its tokens. It does nothing if the grant is already revoked.
func revokeGrant(ctx context.Context, tx *db.Tx, actor access.Principal, id, action string) error {
	updated, err := tx.ExecCount(ctx, `UPDATE api_keys SET revoked_at = $1 WHERE tenant_id = $2 AND id = $3 AND revoked_at = 0`, db.Now(), actor.TenantID, id)
	if err != nil || updated == 0 {
		return err
	}
	return audit.Record(ctx, tx, actor, action, id)
}
