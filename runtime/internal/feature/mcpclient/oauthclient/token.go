package oauthclient

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// refreshAhead is how long before expiry a token is refreshed, capped at a quarter of its lifetime.
const refreshAhead = time.Minute

// oauthGrant holds the parameters that are fixed when a sign-in starts, and reused for each refresh.
type oauthGrant struct {
	// ServerURL is the URL that was signed in to. If the server's URL differs, the token is ignored.
	ServerURL     string   `json:"server_url"`
	Resource      string   `json:"resource"`
	Client        client   `json:"client"`
	TokenURL      string   `json:"token_url"`
	RevocationURL string   `json:"revocation_url,omitempty"`
	Requested     []string `json:"requested,omitempty"`
}

// token is an OAuth grant with its current access and refresh tokens. A refresh makes a new token value.
type token struct {
	Grant      oauthGrant `json:"grant"`
	Access     string     `json:"access"`
	Refresh    string     `json:"refresh,omitempty"`
	Scopes     []string   `json:"scopes,omitempty"`
	RefreshAt  db.Time    `json:"renew_at,omitzero"`
	ExpiresAt  db.Time    `json:"expires_at,omitzero"`
	SignedInBy string     `json:"signed_in_by"`
	SignedInAt db.Time    `json:"signed_in_at"`
	// EndReason is set once the issuer has permanently refused to refresh the token.
	EndReason string `json:"ended,omitempty"`

	serial      string // a new id for each refresh, used for compare-and-swap
	leasedUntil db.Time
	justIssued  bool // received from the issuer, rather than read from the database
}

func (t *token) needsRefresh(now db.Time) bool {
	return t.EndReason != "" || (t.RefreshAt != 0 && now >= t.RefreshAt)
}

func (t *token) expired(now db.Time) bool {
	return t.EndReason != "" || (t.ExpiresAt != 0 && now >= t.ExpiresAt)
}

// readToken returns nil if the owner has no token for the server's URL.
func (s *Service) readToken(ctx context.Context, q db.Querier, server Server, owner string) (*token, error) {
	var serial, sealed string
	var leasedUntil db.Time
	err := q.QueryRowxContext(ctx, `
		SELECT serial, leased_until, sealed FROM mcp_oauth_tokens WHERE server_id = $1 AND owner = $2 AND tenant_id = $3`,
		server.ID, owner, server.TenantID).Scan(&serial, &leasedUntil, &sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := unseal[token](s.options.Box, sealed, tokenColumn, server.ID, owner)
	if err != nil || stored.Grant.ServerURL != server.URL {
		return nil, err
	}
	stored.serial, stored.leasedUntil = serial, leasedUntil
	return stored, nil
}

// requestToken posts form to the token endpoint, and returns a copy of prev with the new tokens.
func (s *Service) requestToken(ctx context.Context, prev token, form url.Values) (*token, error) {
	g := prev.Grant
	form.Set("resource", g.Resource)
	// clientcredentials accepts any grant_type, and is the only way in x/oauth2 to send resource on a refresh.
	cfg := clientcredentials.Config{ClientID: g.Client.ID, TokenURL: g.TokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if g.Client.AuthMethod != authNone {
		cfg.ClientSecret = g.Client.Secret
	}
	if g.Client.AuthMethod == authBasic {
		cfg.AuthStyle = oauth2.AuthStyleInHeader
	}
	resp, err := cfg.Token(context.WithValue(ctx, oauth2.HTTPClient, s.http))
	if err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(resp.AccessToken) {
		return nil, oauthFailed("the access token cannot be sent in a header")
	}
	next := prev
	next.Access, next.Refresh, next.RefreshAt, next.ExpiresAt = resp.AccessToken, resp.RefreshToken, 0, 0
	next.serial, next.leasedUntil, next.justIssued = db.NewID(), 0, true
	if granted, _ := resp.Extra("scope").(string); granted != "" {
		next.Scopes = validScopes(strings.Fields(granted))
	}
	if lifetime := time.Until(resp.Expiry); lifetime > 0 {
		next.ExpiresAt, next.RefreshAt = db.At(resp.Expiry), db.At(resp.Expiry.Add(-min(refreshAhead, lifetime/4)))
	}
	return &next, nil
}

// oauthErrorCode returns the error code of a token error response. It returns "" for a transient failure.
func oauthErrorCode(err error) string {
	if oauthErr, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !isTransient(oauthErr.Response.StatusCode) {
		return oauthErr.ErrorCode
	}
	return ""
}

// isUnknownClient reports whether err means that the issuer has dropped a dynamically registered client.
func isUnknownClient(err error, c client) bool {
	return c.Mode == ModeDCR && oauthErrorCode(err) == "invalid_client"
}
