package oauthclient

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const (
	// revokeTimeout is the limit for a whole call of RevokeAll.
	revokeTimeout            = requestTimeout
	maxConcurrentRevocations = 16
)

// RevokeResult is the result of Revoke.
type RevokeResult struct {
	Deleted  bool   `json:"deleted" doc:"There was a token, and no call will carry it again."`
	AtIssuer bool   `json:"revoked_at_issuer" doc:"The authorization server has ended it too."`
	Reason   string `json:"reason,omitempty" doc:"Why it has not."`
}

// Revoke deletes the server's shared token and cancels any pending sign-in. It asks the issuer to
// revoke the token only afterwards, so the deletion works even if the issuer is down.
func (s *Service) Revoke(ctx context.Context, p access.Principal, server Server) (RevokeResult, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), server.checkHTTP()); err != nil {
		return RevokeResult{}, err
	}
	return s.revoke(ctx, p, server, SharedOwner)
}

// RevokeOwn is Revoke for p's own token. It is open to viewers, who may have connected before a demotion.
func (s *Service) RevokeOwn(ctx context.Context, p access.Principal, server Server) (RevokeResult, error) {
	if err := server.checkOwner(p); err != nil {
		return RevokeResult{}, err
	}
	return s.revoke(ctx, p, server, p.UserID)
}

func (s *Service) revoke(ctx context.Context, p access.Principal, server Server, owner string) (RevokeResult, error) {
	var tokens []DeletedToken
	err := s.writeToken(ctx, server, func(tx *db.Tx) (err error) {
		if tokens, err = s.lockTokens(ctx, tx, `server_id = $1 AND owner = $2`, server.ID, owner); err != nil {
			return err
		}
		if err := deleteFrom(ctx, tx, []string{tokensTable, flowsTable, challengesTable}, `server_id = $1 AND owner = $2`, server.ID, owner); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "mcp_oauth.revoke", server.auditName(owner))
	})
	if err != nil || len(tokens) == 0 {
		return RevokeResult{}, err
	}
	result := s.RevokeAll(ctx, tokens)[0]
	return RevokeResult{Deleted: true, AtIssuer: result.Revoked, Reason: result.Reason}, nil
}

// DeletedToken is a token that has been deleted from the database, with what RevokeAll needs to revoke it.
type DeletedToken struct {
	server Server
	owner  string
	token  *token // nil if the stored value cannot be unsealed
}

// DeletedState is what DeleteServerState deleted.
type DeletedState struct {
	Tokens          []DeletedToken
	HadClientSecret bool
}

// DeleteServerState deletes a server's configuration, tokens and pending sign-ins, when the server is removed
// or its URL changes. After tx commits, the caller passes the deleted tokens to RevokeAll.
func (s *Service) DeleteServerState(ctx context.Context, tx *db.Tx, server Server) (DeletedState, error) {
	if err := lockServer(ctx, tx, server); err != nil {
		return DeletedState{}, err
	}
	stored, err := s.readSettings(ctx, tx, server)
	if err != nil && !errors.Is(err, secret.ErrUnreadable) {
		return DeletedState{}, err
	}
	tokens, err := s.lockTokens(ctx, tx, `server_id = $1`, server.ID)
	if err != nil {
		return DeletedState{}, err
	}
	deleted := DeletedState{Tokens: tokens, HadClientSecret: stored.Config.ClientSecret != ""}
	return deleted, deleteFrom(ctx, tx, []string{settingsTable, tokensTable, flowsTable, challengesTable}, `server_id = $1`, server.ID)
}

func (s *Service) lockMemberTokens(ctx context.Context, tx *db.Tx, tenantID, userID string) (tenant.RevokeSignIns, error) {
	tokens, err := s.lockTokens(ctx, tx, whereMember, tenantID, userID)
	return func(ctx context.Context) tenant.EndedSignIns { return s.RevokeAll(ctx, tokens) }, err
}

// lockTokens locks and reads the tokens that tx is about to delete. The lock waits for a refresh
// that is being stored, so that the newest token is the one revoked.
func (s *Service) lockTokens(ctx context.Context, tx *db.Tx, where string, args ...any) ([]DeletedToken, error) {
	var rows []struct {
		tokenKey

		TenantID string `db:"tenant_id"`
		Sealed   string `db:"sealed"`
	}
	err := tx.SelectContext(ctx, &rows, `UPDATE mcp_oauth_tokens SET serial = serial WHERE `+where+` RETURNING server_id, owner, tenant_id, sealed`, args...)
	if err != nil {
		return nil, err
	}
	var tokens []DeletedToken
	for _, row := range rows {
		deleted := DeletedToken{server: Server{TenantID: row.TenantID, ID: row.ServerID}, owner: row.Owner}
		if err := tx.GetContext(ctx, &deleted.server.Name, `SELECT name FROM mcp_servers WHERE id = $1`, row.ServerID); err != nil {
			return nil, err
		}
		if t, err := unseal[token](s.options.Box, row.Sealed, tokenColumn, row.ServerID, row.Owner); err == nil {
			deleted.token, deleted.server.URL = t, t.Grant.ServerURL
			stored, err := s.readSettings(ctx, tx, deleted.server)
			if err != nil && !errors.Is(err, secret.ErrUnreadable) {
				return nil, err
			}
			t.Grant.Client.applyRotatedSecret(stored.Config)
		}
		tokens = append(tokens, deleted)
	}
	slices.SortFunc(tokens, func(a, b DeletedToken) int {
		return cmp.Or(cmp.Compare(a.server.Name, b.server.Name), cmp.Compare(a.owner, b.owner))
	})
	return tokens, nil
}

// RevokeAll asks the issuers to revoke deleted tokens. Each token is sent only to the revocation
// endpoint saved at its sign-in. RevokeAll continues if ctx is canceled, because it has the last
// copy of the tokens.
func (s *Service) RevokeAll(ctx context.Context, tokens []DeletedToken) tenant.EndedSignIns {
	if len(tokens) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeTimeout)
	defer cancel()
	results := make(tenant.EndedSignIns, len(tokens))
	var group errgroup.Group
	group.SetLimit(maxConcurrentRevocations)
	for i, deleted := range tokens {
		group.Go(func() error {
			results[i] = tenant.EndedSignIn{Server: deleted.server.Name, UserID: deleted.owner, Revoked: true}
			if failure := s.revokeAtIssuer(ctx, deleted.token); failure != nil {
				results[i].Revoked, results[i].Reason = false, failure.Message
				s.warn(failure, "a deleted token could not be revoked at its issuer", deleted.server)
			}
			return nil
		})
	}
	group.Wait() //nolint:errcheck // each failure is in results
	return results
}

// revokeAtIssuer revokes the refresh token and the access token (RFC 7009).
func (s *Service) revokeAtIssuer(ctx context.Context, t *token) *fault.Error {
	switch {
	case t == nil:
		return oauthFailed("the stored token cannot be read")
	case t.EndReason != "":
		return nil // already invalid at the issuer
	case t.Grant.RevocationURL == "":
		return oauthFailed("the issuer offers no revocation")
	case t.Refresh == "":
		return s.revokeOne(ctx, t.Grant, "access_token", t.Access)
	}
	// Revoke both, the longer-lived refresh token first. RFC 7009 does not require an issuer to revoke
	// the access token together with the refresh token.
	refreshErr := s.revokeOne(ctx, t.Grant, "refresh_token", t.Refresh)
	if t.expired(db.Now()) {
		return refreshErr
	}
	accessErr := s.revokeOne(ctx, t.Grant, "access_token", t.Access)
	if refreshErr == nil && accessErr != nil {
		return oauthFailed("the refresh token is revoked, but the access token may work until it expires: %s", accessErr.Message)
	}
	return refreshErr
}

func (s *Service) revokeOne(ctx context.Context, g oauthGrant, typeHint, value string) *fault.Error {
	c := g.Client
	form := url.Values{"token": {value}, "token_type_hint": {typeHint}}
	if c.AuthMethod != authBasic {
		form.Set("client_id", c.ID)
	}
	if c.AuthMethod == authPost {
		form.Set("client_secret", c.Secret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, g.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return toFault("the issuer", err)
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.AuthMethod == authBasic {
		req.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	}
	resp, err := s.http.Do(req)
	if err != nil {
		return toFault("the issuer", err)
	}
	resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return oauthFailed("the issuer answered with the status %d", resp.StatusCode)
	}
	return nil
}
