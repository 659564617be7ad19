package oauthclient

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

var errNoFlow = fault.New(fault.KindInvalid, "oauth_flow_unknown",
	"this sign-in has expired, has been used or was replaced by a later one; start again in the dashboard, or with `dewee mcp oauth start`")

var errOtherBrowser = fault.New(fault.KindForbidden, "oauth_other_browser",
	"this sign-in was begun in another browser, so it has been called off and no account was connected")

// claimedFlow is a flow that Finish has marked as claimed, so that no other request can finish it.
type claimedFlow struct {
	*flow

	server           Server
	owner, stateHash string
}

func (c claimedFlow) starter() access.Principal {
	return access.Principal{TenantID: c.server.TenantID, UserID: c.UserID, KeyPrefix: c.KeyPrefix}
}

// FinishResult identifies the sign-in that an authorization response belongs to.
type FinishResult struct {
	TenantID, ServerName string
	// SameSession is set if the sign-in was started by the dashboard session that finished it.
	SameSession bool
}

// Finish completes a sign-in. query is the authorization response, and sessionID is the browser's
// dashboard session, if any. A state parameter can be used only once, even if the sign-in fails.
func (s *Service) Finish(ctx context.Context, query url.Values, sessionID string) (FinishResult, error) {
	claimed, err := s.claimFlow(ctx, query.Get("state"))
	if err != nil {
		return FinishResult{}, err
	}
	// Without this check, a member could send the URL to a colleague and gain the colleague's account.
	if claimed.SessionID != "" && claimed.SessionID != sessionID {
		s.warn(s.recordFailure(ctx, claimed, errOtherBrowser), "cannot record a failed sign-in", claimed.server)
		return FinishResult{}, errOtherBrowser
	}
	// The authorization code works only once, so carry on even if the user closes the tab.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*requestTimeout)
	defer cancel()
	issued, err := s.redeemCode(ctx, claimed, query)
	if err == nil {
		if err = s.storeToken(ctx, claimed, issued); err != nil {
			s.RevokeAll(ctx, []DeletedToken{{claimed.server, claimed.owner, issued}})
		}
	}
	if err != nil {
		s.warn(s.recordFailure(ctx, claimed, err), "cannot record a failed sign-in", claimed.server)
	}
	return FinishResult{claimed.server.TenantID, claimed.ServerName, claimed.SessionID != ""}, err
}

func (s *Service) claimFlow(ctx context.Context, state string) (claimedFlow, error) {
	c := claimedFlow{stateHash: hashState(state)}
	const pending = `state_hash = $1 AND NOT claimed AND expires_at > $2`
	// The callback is public. Read before writing, so that an invented state never costs a write.
	var sealed string
	err := s.db.QueryRowxContext(ctx, `SELECT tenant_id, server_id, owner, sealed FROM mcp_oauth_flows WHERE `+pending, c.stateHash, db.Now()).
		Scan(&c.server.TenantID, &c.server.ID, &c.owner, &sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return c, errNoFlow
	} else if err != nil {
		return c, err
	}
	if c.flow, err = unseal[flow](s.options.Box, sealed, flowColumn, c.server.ID, c.owner); err != nil {
		return c, err
	}
	c.server.Name, c.server.URL = c.ServerName, c.Grant.ServerURL
	return c, s.db.Write(ctx, func(tx *db.Tx) error {
		return requireFlow(tx.ExecCount(ctx, `UPDATE mcp_oauth_flows SET claimed = TRUE WHERE `+pending, c.stateHash, db.Now()))
	})
}

// requireFlow turns the result of a statement that matched no flow into errNoFlow.
func requireFlow(changed int64, err error) error {
	if err == nil && changed == 0 {
		return errNoFlow
	}
	return err
}

// redeemCode exchanges the authorization code for a token. It checks iss first, because even an
// error response must not be trusted if it comes from another issuer (RFC 9207).
func (s *Service) redeemCode(ctx context.Context, c claimedFlow, query url.Values) (*token, error) {
	client := c.Grant.Client
	switch iss := query["iss"]; {
	case len(iss) == 0 && c.RequireIss:
		return nil, oauthFailed("the answer lacks the iss parameter that %s always sends, so it may come from another party", quoted(client.Issuer))
	case len(iss) > 1, len(iss) == 1 && iss[0] != client.Issuer:
		return nil, oauthFailed("the iss parameter of the answer is not %s, where the sign-in began", quoted(client.Issuer))
	case query.Has("error"):
		return nil, oauthError("the authorization server", query.Get("error"), query.Get("error_description"))
	case len(query["code"]) != 1 || query.Get("code") == "":
		return nil, oauthFailed("the answer must hold one authorization code")
	}
	// SignedInAt must not precede StartedAt, which may come from another replica's clock.
	now := max(db.Now(), c.StartedAt)
	base := token{Grant: c.Grant, Scopes: c.Grant.Requested, SignedInBy: cmp.Or(c.UserID, c.KeyPrefix), SignedInAt: now}
	issued, err := s.requestToken(ctx, base, url.Values{
		"grant_type": {"authorization_code"}, "code": {query.Get("code")},
		"code_verifier": {c.Verifier}, "redirect_uri": {client.RedirectURI},
	})
	if isUnknownClient(err, client) {
		s.deleteRegistration(ctx, c.server, client)
	}
	if err != nil {
		return nil, toFault("the token endpoint", err)
	}
	return issued, nil
}

// storeToken stores the token, unless the flow was canceled during the token request.
func (s *Service) storeToken(ctx context.Context, c claimedFlow, issued *token) error {
	sealed, err := seal(s.options.Box, issued, tokenColumn, c.server.ID, c.owner)
	if err != nil {
		return err
	}
	return s.writeToken(ctx, c.server, func(tx *db.Tx) error {
		if err := s.options.Box.RequireCurrentKey(ctx, tx); err != nil {
			return err
		}
		if err := requireFlow(tx.ExecCount(ctx, `DELETE FROM mcp_oauth_flows WHERE state_hash = $1`, c.stateHash)); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO mcp_oauth_tokens (server_id, owner, tenant_id, serial, sealed) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (server_id, owner) DO UPDATE SET serial = $4, sealed = $5, leased_until = 0`,
			c.server.ID, c.owner, c.server.TenantID, issued.serial, sealed)
		if err != nil {
			return err
		}
		return audit.Record(ctx, tx, c.starter(), "mcp_oauth.connect", c.server.auditName(c.owner))
	})
}

// recordFailure saves the error shown in the browser, so that Status reports it too.
func (s *Service) recordFailure(ctx context.Context, c claimedFlow, failure error) error {
	f, _ := db.ToFault(failure)
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE mcp_oauth_flows SET failure = $2 WHERE state_hash = $1`, c.stateHash, f.Message); err != nil {
			return err
		}
		return audit.Record(ctx, tx, c.starter(), "mcp_oauth.fail", c.server.auditName(c.owner))
	})
}
