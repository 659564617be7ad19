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

// claim is a flow that this replica alone is finishing.
type claim struct {
	*flow

	server           Server
	owner, stateHash string
}

func (c claim) starter() access.Principal {
	return access.Principal{TenantID: c.server.TenantID, UserID: c.UserID, KeyPrefix: c.KeyPrefix}
}

// Finished names the sign-in that an answer was for.
type Finished struct {
	TenantID, ServerName string
	// Returning is set if it began in the browser that brought the answer.
	Returning bool
}

// Finish takes the query with which an issuer sent a browser back, and that
// browser's dashboard session, if it has one. The state in the query works once,
// whatever the outcome.
func (s *Service) Finish(ctx context.Context, answer url.Values, browser string) (Finished, error) {
	claimed, err := s.claim(ctx, answer.Get("state"))
	if err != nil {
		return Finished{}, err
	}
	// Otherwise a member could send the link to a colleague, and have that colleague's account as their own.
	if claimed.Browser != "" && claimed.Browser != browser {
		s.warn(s.recordFailure(ctx, claimed, errOtherBrowser), "cannot record a failed sign-in", claimed.server)
		return Finished{}, errOtherBrowser
	}
	// The code is about to be spent, so closing the tab must not lose the token.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*requestTimeout)
	defer cancel()
	issued, err := s.redeem(ctx, claimed, answer)
	if err == nil {
		if err = s.keep(ctx, claimed, issued); err != nil {
			s.RevokeAll(ctx, []SignIn{{claimed.server, claimed.owner, issued}})
		}
	}
	if err != nil {
		s.warn(s.recordFailure(ctx, claimed, err), "cannot record a failed sign-in", claimed.server)
	}
	return Finished{claimed.server.TenantID, claimed.ServerName, claimed.Browser != ""}, err
}

func (s *Service) claim(ctx context.Context, state string) (claim, error) {
	c := claim{stateHash: hashOf(state)}
	const waiting = `state_hash = $1 AND NOT claimed AND expires_at > $2`
	// Anyone can call this, so a made-up state costs a read and never a write.
	var sealed string
	err := s.db.QueryRowxContext(ctx, `SELECT tenant_id, server_id, owner, sealed FROM mcp_oauth_flows WHERE `+waiting, c.stateHash, db.Now()).
		Scan(&c.server.TenantID, &c.server.ID, &c.owner, &sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return c, errNoFlow
	} else if err != nil {
		return c, err
	}
	if c.flow, err = open[flow](s.options.Box, sealed, flowColumn, c.server.ID, c.owner); err != nil {
		return c, err
	}
	c.server.Name, c.server.URL = c.ServerName, c.Grant.ServerURL
	return c, s.db.Write(ctx, func(tx *db.Tx) error {
		return onFlow(tx.Change(ctx, `UPDATE mcp_oauth_flows SET claimed = TRUE WHERE `+waiting, c.stateHash, db.Now()))
	})
}

// onFlow reports a change that found its flow gone.
func onFlow(changed int64, err error) error {
	if err == nil && changed == 0 {
		return errNoFlow
	}
	return err
}

// redeem checks who the answer is from before it believes any of it, errors included.
func (s *Service) redeem(ctx context.Context, c claim, answer url.Values) (*token, error) {
	client := c.Grant.Client
	switch named := answer["iss"]; {
	case len(named) == 0 && c.NamesIssuer:
		return nil, unusable("the answer lacks the iss parameter that %s always sends, so it may come from another party", quoted(client.Issuer))
	case len(named) > 1, len(named) == 1 && named[0] != client.Issuer:
		return nil, unusable("the iss parameter of the answer is not %s, where the sign-in began", quoted(client.Issuer))
	case answer.Has("error"):
		return nil, refused("the authorization server", answer.Get("error"), answer.Get("error_description"))
	case len(answer["code"]) != 1 || answer.Get("code") == "":
		return nil, unusable("the answer must hold one authorization code")
	}
	// Never before the start, even if another replica's clock set that.
	now := max(db.Now(), c.StartedAt)
	unissued := token{Grant: c.Grant, Scopes: c.Grant.Requested, SignedInBy: cmp.Or(c.UserID, c.KeyPrefix), SignedInAt: now}
	issued, err := s.exchange(ctx, unissued, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")},
		"code_verifier": {c.Verifier}, "redirect_uri": {client.RedirectURI},
	})
	if disowns(err, client) {
		s.forgetRegistration(ctx, c.server, client)
	}
	if err != nil {
		return nil, explain("the token endpoint", err)
	}
	return issued, nil
}

// keep stores the token, unless the flow was called off during the exchange.
func (s *Service) keep(ctx context.Context, c claim, issued *token) error {
	sealed, err := seal(s.options.Box, issued, tokenColumn, c.server.ID, c.owner)
	if err != nil {
		return err
	}
	return s.changeToken(ctx, c.server, func(tx *db.Tx) error {
		if err := s.options.Box.RequireCurrent(ctx, tx); err != nil {
			return err
		}
		if err := onFlow(tx.Change(ctx, `DELETE FROM mcp_oauth_flows WHERE state_hash = $1`, c.stateHash)); err != nil {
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

// recordFailure lets whoever started the sign-in see, in its status, what the browser was told.
func (s *Service) recordFailure(ctx context.Context, c claim, failure error) error {
	told, _ := db.Explain(failure)
	return s.db.Write(ctx, func(tx *db.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE mcp_oauth_flows SET failure = $2 WHERE state_hash = $1`, c.stateHash, told.Message); err != nil {
			return err
		}
		return audit.Record(ctx, tx, c.starter(), "mcp_oauth.fail", c.server.auditName(c.owner))
	})
}
