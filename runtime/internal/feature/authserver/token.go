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
	refreshMark = "goclaw_rt_"
	// familyLength is how much of a refresh token all those of its grant share. That
	// part marks a token as once ours, so spent ones need not be kept to notice their reuse.
	familyLength = len(refreshMark) + 32
	// reuseWindow is how long a refresh token works after its first use, even if it is
	// superseded: the processes of one client share a token, and all find it expired at once.
	reuseWindow = 10 * time.Second
	// maxTokens is how many access tokens a grant keeps, and how many refresh tokens, both used and unused.
	maxTokens = 64
)

var (
	verifierText = regexp.MustCompile(`^[\w.~-]{43,128}$`)

	errNoGrant = refuse(CodeInvalidGrant, "the code or token is unknown, expired or revoked, or another client's: sign in again")
	errReused  = refuse(CodeInvalidGrant, "the code or token was already used, so the connection has been ended: sign in again")
)

// Tokens is a successful answer of the token endpoint.
type Tokens struct {
	Access    access.Secret `json:"access_token"`
	Type      string        `json:"token_type"`
	ExpiresIn int           `json:"expires_in"`
	Refresh   access.Secret `json:"refresh_token"`
	Scope     string        `json:"scope"`
}

// Exchange is a client's claim to the tokens that a code stands for.
type Exchange struct {
	Code     access.Secret
	Verifier string
	// RedirectURI and Resource are optional, and must be the authorization request's.
	RedirectURI, Resource string
}

// Exchange redeems a code. Redeeming it again ends the grant: one of the two had stolen it.
func (s *Service) Exchange(ctx context.Context, client Credentials, claim Exchange) (Tokens, error) {
	g, err := s.grantOf(ctx, client, `g.code_hash = $1`, claim.Code)
	switch {
	case err != nil:
		return Tokens{}, err
	// This comes first, so that whoever has only seen a code cannot end its grant.
	case !verifierText.MatchString(claim.Verifier) || !equal(oauth2.S256ChallengeFromVerifier(claim.Verifier), g.Challenge):
		return Tokens{}, refuse(CodeInvalidGrant, "code_verifier does not match the code_challenge")
	case claim.RedirectURI != "" && claim.RedirectURI != g.RedirectURI:
		return Tokens{}, refuse(CodeInvalidGrant, "redirect_uri is not that of the authorization request")
	}
	family := access.Mint(refreshMark)
	return s.renew(ctx, g, claim.Resource, family, func(tx *db.Tx) (bool, error) {
		changed, err := tx.Change(ctx, `UPDATE oauth_grants SET family_hash = $1 WHERE key_id = $2 AND family_hash IS NULL`, family.Digest().String(), g.ID)
		return changed > 0, err
	})
}

// Refresh trades a refresh token for new tokens.
//
// A client's processes each hold a copy of the token, and one may present it hours after
// another has. So a token works until it is superseded, which is when one that it was traded
// for is used in turn. Each use gets a pair of its own, with which that process goes on by
// itself. A superseded token ends the grant, since it is likely to have been stolen.
func (s *Service) Refresh(ctx context.Context, client Credentials, token access.Secret, resource string) (Tokens, error) {
	g, err := s.grantOf(ctx, client, `g.family_hash = $1`, familyOf(token))
	if err != nil {
		return Tokens{}, err
	}
	if s.refreshes.Request(g.ID, time.Now()) > 0 {
		return Tokens{}, fault.New(fault.KindUnavailable, CodeUnavailable, "this connection is refreshed too often")
	}
	stale := fromNow(-reuseWindow) // as of its arrival, however long it waits for its turn
	return s.renew(ctx, g, resource, token, func(tx *db.Tx) (bool, error) { return spendRefreshToken(ctx, tx, g.ID, token, stale) })
}

// spendRefreshToken marks a token as used, and its parent as superseded. It refuses
// one that is unknown, or is superseded and was first used no later than stale.
func spendRefreshToken(ctx context.Context, tx *db.Tx, grantID string, token access.Secret, stale db.Time) (bool, error) {
	var parentHash string
	err := tx.GetContext(ctx, &parentHash, `
		UPDATE oauth_refresh_tokens SET used_at = COALESCE(NULLIF(used_at, 0), $1)
		WHERE key_id = $2 AND hash = $3 AND (NOT superseded OR used_at > $4) RETURNING parent_hash`, db.Now(), grantID, token.Digest().String(), stale)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	_, err = tx.ExecContext(ctx, `UPDATE oauth_refresh_tokens SET superseded = TRUE WHERE key_id = $1 AND hash = $2`, grantID, parentHash)
	return true, err
}

// Revoke ends the grant of a token of either kind. One that is unknown, or not
// this client's, is passed over in silence (RFC 7009).
func (s *Service) Revoke(ctx context.Context, client Credentials, token access.Secret) error {
	where := `k.id = (SELECT key_id FROM api_key_secrets WHERE hash = $1)`
	if strings.HasPrefix(string(token), refreshMark) {
		where, token = `g.family_hash = $1`, familyOf(token)
	}
	g, err := s.grantOf(ctx, client, where, token)
	if errors.Is(err, errNoGrant) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.db.Write(ctx, func(tx *db.Tx) error { return end(ctx, tx, g.holder(), g.ID, "app.revoke") })
}

func familyOf(token access.Secret) access.Secret { return token[:min(len(token), familyLength)] }

// grantOf finds the client's live grant by the hash of a secret. It only reads, so
// invented values never queue for the database's writer.
func (s *Service) grantOf(ctx context.Context, client Credentials, where string, secret access.Secret) (g grantRow, err error) {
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

// renew issues tokens if spend accepts what the client presented, and else ends the grant.
// parent is the refresh token that they follow or, for a grant's first, the family alone.
func (s *Service) renew(ctx context.Context, g grantRow, indicator string, parent access.Secret, spend func(*db.Tx) (bool, error)) (Tokens, error) {
	if err := s.checkResource(g, indicator); err != nil {
		return Tokens{}, err
	}
	tokens := Tokens{
		Access: access.Mint(g.Prefix), Refresh: access.Mint(string(familyOf(parent))),
		Type: "Bearer", ExpiresIn: int(accessLifetime.Seconds()), Scope: g.Granted.String(),
	}
	var spent bool
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		// This also locks the grant, so replicas take turns with it and with its revocation.
		live, err := tx.Change(ctx, `UPDATE api_keys SET expires_at = $1 WHERE id = $2 AND revoked_at = 0`, fromNow(idleLifetime), g.ID)
		if err != nil {
			return err
		}
		if live == 0 {
			return errNoGrant
		}
		if spent, err = spend(tx); err != nil {
			return err
		}
		if !spent {
			return end(ctx, tx, g.holder(), g.ID, "app.token_reused")
		}
		return store(ctx, tx, g.ID, parent, tokens)
	})
	switch {
	case err != nil:
		return Tokens{}, err
	case !spent:
		return Tokens{}, errReused
	}
	return tokens, nil
}

// checkResource requires that the grant's endpoint is still on, and is the one that the client names, if any.
func (s *Service) checkResource(g grantRow, indicator string) error {
	if indicator == "" {
		indicator = s.issuer + g.Resource
	}
	switch named, problem := s.resourceNamed(indicator); {
	case problem != nil:
		return problem
	case named.Path != g.Resource:
		return refuse(CodeInvalidTarget, "this connection is for %s alone", s.issuer+g.Resource)
	}
	return nil
}

func store(ctx context.Context, tx *db.Tx, id string, parent access.Secret, tokens Tokens) error {
	for _, step := range []struct {
		statement string
		args      []any
	}{
		{`DELETE FROM api_key_secrets WHERE key_id = $1 AND hash NOT IN (
			SELECT hash FROM api_key_secrets WHERE key_id = $1 ORDER BY expires_at DESC LIMIT $2)`, []any{id, maxTokens - 1}},
		{`DELETE FROM oauth_refresh_tokens WHERE key_id = $1 AND superseded AND used_at <= $2`, []any{id, fromNow(-2 * reuseWindow)}},
		{`DELETE FROM oauth_refresh_tokens WHERE key_id = $1 AND used_at > 0 AND NOT superseded AND hash NOT IN (
			SELECT hash FROM oauth_refresh_tokens WHERE key_id = $1 AND NOT superseded ORDER BY used_at DESC LIMIT $2)`, []any{id, maxTokens}},
		{`DELETE FROM oauth_refresh_tokens WHERE key_id = $1 AND used_at = 0 AND hash NOT IN (
			SELECT hash FROM oauth_refresh_tokens WHERE key_id = $1 AND used_at = 0 ORDER BY created_at DESC LIMIT $2)`, []any{id, maxTokens - 1}},
		{`INSERT INTO api_key_secrets (key_id, hash, expires_at) VALUES ($1, $2, $3)`, []any{id, tokens.Access.Digest().String(), fromNow(accessLifetime)}},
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

// end revokes a grant, and with it every token, unless that has been done.
func end(ctx context.Context, tx *db.Tx, by access.Principal, id, action string) error {
	ended, err := tx.Change(ctx, `UPDATE api_keys SET revoked_at = $1 WHERE tenant_id = $2 AND id = $3 AND revoked_at = 0`, db.Now(), by.TenantID, id)
	if err != nil || ended == 0 {
		return err
	}
	return audit.Record(ctx, tx, by, action, id)
}
