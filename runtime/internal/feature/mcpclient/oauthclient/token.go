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

// renewAhead is how long before its end a token is refreshed, unless that is over a quarter of its life.
const renewAhead = time.Minute

// grant is the terms of a sign-in: fixed at its start, and kept for each refresh.
type grant struct {
	// ServerURL is what the grant is for. Under any other, it counts as absent.
	ServerURL     string   `json:"server_url"`
	Resource      string   `json:"resource"`
	Client        client   `json:"client"`
	TokenURL      string   `json:"token_url"`
	RevocationURL string   `json:"revocation_url,omitempty"`
	Requested     []string `json:"requested,omitempty"`
}

// token is a grant with what it has been exchanged for. It does not change once stored.
type token struct {
	Grant      grant    `json:"grant"`
	Access     string   `json:"access"`
	Refresh    string   `json:"refresh,omitempty"`
	Scopes     []string `json:"scopes,omitempty"`
	RenewAt    db.Time  `json:"renew_at,omitzero"`
	ExpiresAt  db.Time  `json:"expires_at,omitzero"`
	SignedInBy string   `json:"signed_in_by"`
	SignedInAt db.Time  `json:"signed_in_at"`
	// Ended says why the issuer will refresh it no more.
	Ended string `json:"ended,omitempty"`

	serial      string
	leasedUntil db.Time
	justIssued  bool // it came from the issuer, and not from the database
}

func (t *token) due(now db.Time) bool { return t.Ended != "" || (t.RenewAt != 0 && now >= t.RenewAt) }

func (t *token) expired(now db.Time) bool {
	return t.Ended != "" || (t.ExpiresAt != 0 && now >= t.ExpiresAt)
}

// readToken returns nil if the owner has none.
func (s *Service) readToken(ctx context.Context, q db.Querier, server Server, owner string) (*token, error) {
	var (
		serial, sealed string
		leasedUntil    db.Time
	)
	err := q.QueryRowxContext(ctx, `
		SELECT serial, leased_until, sealed FROM mcp_oauth_tokens WHERE server_id = $1 AND owner = $2 AND tenant_id = $3`,
		server.ID, owner, server.TenantID).Scan(&serial, &leasedUntil, &sealed)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	stored, err := open[token](s.options.Box, sealed, tokenColumn, server.ID, owner)
	if err != nil || stored.Grant.ServerURL != server.URL {
		return nil, err
	}
	stored.serial, stored.leasedUntil = serial, leasedUntil
	return stored, nil
}

// exchange asks the token endpoint for the successor of a token.
func (s *Service) exchange(ctx context.Context, before token, form url.Values) (*token, error) {
	terms := before.Grant
	form.Set("resource", terms.Resource)
	// Of x/oauth2's ways to refresh, only this one can send the resource; it takes any grant_type.
	request := clientcredentials.Config{ClientID: terms.Client.ID, TokenURL: terms.TokenURL, EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams}
	if terms.Client.AuthMethod != authNone {
		request.ClientSecret = terms.Client.Secret
	}
	if terms.Client.AuthMethod == authBasic {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	given, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, s.http))
	if err != nil {
		return nil, err
	}
	if !httpguts.ValidHeaderFieldValue(given.AccessToken) {
		return nil, unusable("the access token cannot be sent in a header")
	}
	after := before
	after.Access, after.Refresh, after.RenewAt, after.ExpiresAt = given.AccessToken, given.RefreshToken, 0, 0
	after.serial, after.leasedUntil, after.justIssued = db.NewID(), 0, true
	if granted, _ := given.Extra("scope").(string); granted != "" {
		after.Scopes = usable(strings.Fields(granted))
	}
	if life := time.Until(given.Expiry); life > 0 {
		after.ExpiresAt, after.RenewAt = db.At(given.Expiry), db.At(given.Expiry.Add(-min(renewAhead, life/4)))
	}
	return &after, nil
}

// errorCode is the OAuth error with which the token endpoint refused, if it did.
func errorCode(err error) string {
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !isPassing(refusal.Response.StatusCode) {
		return refusal.ErrorCode
	}
	return ""
}

// disowns reports whether err means that the issuer no longer knows a client that it registered.
func disowns(err error, c client) bool {
	return c.Mode == ModeDCR && errorCode(err) == "invalid_client"
}
