package account

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// CallbackPath is where the OIDC provider sends browsers back to. The gateway
// routes it even with the console off.
const CallbackPath = "/oauth/oidc/callback"

// providerClient is no egress client, because the operator chose the provider.
var providerClient = &http.Client{Timeout: 15 * time.Second}

// A Flow is one browser's visit to the provider. That browser alone keeps it.
type Flow struct{ State, Nonce, Verifier string }

// ProviderError is a failure of the provider or of its set-up. Its cause is for the log.
type ProviderError struct{ Cause error }

func (e *ProviderError) Error() string { return "OIDC provider: " + e.Cause.Error() }

// Unwrap gives what the visitor is told.
func (e *ProviderError) Unwrap() error {
	return fault.New(fault.KindUnavailable, "oidc_failed", "signing in through the identity provider failed; the server's log has the cause")
}

// ProviderName is what to call the OIDC provider, or empty if there is none.
func (s *Service) ProviderName() string {
	if s.options.OIDC.Issuer == "" {
		return ""
	}
	return s.options.OIDC.Name
}

// discover reads the provider's metadata at first use, so that the runtime starts while the provider is down.
func (s *Service) discover(ctx context.Context) (*oidc.Provider, *oauth2.Config, error) {
	settings, provider := s.options.OIDC, s.provider.Load()
	if provider == nil {
		var err error
		if provider, err = oidc.NewProvider(oidc.ClientContext(ctx, providerClient), settings.Issuer); err != nil {
			return nil, nil, err
		}
		s.provider.Store(provider)
	}
	return provider, &oauth2.Config{
		ClientID: settings.ClientID, ClientSecret: settings.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: s.options.PublicURL + CallbackPath, Scopes: []string{oidc.ScopeOpenID, "email"},
	}, nil
}

// BeginOIDC returns a new flow, and the provider's page for it.
func (s *Service) BeginOIDC(ctx context.Context) (flow Flow, pageURL string, err error) {
	_, client, err := s.discover(ctx)
	if err != nil {
		return Flow{}, "", &ProviderError{err}
	}
	flow = Flow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	return flow, client.AuthCodeURL(flow.State, oidc.Nonce(flow.Nonce), oauth2.S256ChallengeOption(flow.Verifier)), nil
}

// FinishOIDC takes the provider's answer to a flow, and returns a new session's secret.
// The session is the one that the browser has so far, if any.
func (s *Service) FinishOIDC(ctx context.Context, session Session, flow Flow, state, code string) (secret access.Secret, err error) {
	if !access.Secret(state).Is(access.Secret(flow.State)) {
		return "", fault.Invalid("this sign-in began in another browser, or too long ago; start again")
	}
	if code == "" {
		return "", fault.Forbidden("the identity provider did not sign you in")
	}
	who, err := s.identify(oidc.ClientContext(ctx, providerClient), flow, code)
	if err != nil {
		return "", &ProviderError{err}
	}
	address, err := who.verifiedAddress()
	if err != nil {
		return "", err
	}
	if err := s.checkHostedDomain(address, who.HostedDomain); err != nil {
		return "", err
	}
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.admitByDomain(ctx, tx, address); err != nil {
			return err
		}
		secret, err = s.signInVerified(ctx, tx, session, address)
		return err
	})
	return secret, err
}

// identity is what a provider says of a person.
type identity struct {
	Email    string `json:"email"`
	Verified truth  `json:"email_verified"`
	// DomainVerified is what Microsoft Entra ID sends in place of email_verified.
	DomainVerified truth `json:"xms_edov"`
	// HostedDomain names the Google Workspace that manages the account, if one does.
	HostedDomain string `json:"hd"`
}

// truth is a boolean claim, which some providers send as a string.
type truth bool

func (t *truth) UnmarshalJSON(value []byte) error {
	*t = strings.Trim(string(value), `"`) == "true"
	return nil
}

func (s *Service) identify(ctx context.Context, flow Flow, code string) (who identity, err error) {
	provider, client, err := s.discover(ctx)
	if err != nil {
		return who, err
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return who, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: client.ClientID}).Verify(ctx, signed)
	if err != nil {
		return who, err
	}
	if !access.Secret(token.Nonce).Is(access.Secret(flow.Nonce)) {
		return who, errors.New("the ID token is for another sign-in")
	}
	if err := token.Claims(&who); err != nil || who.Verified || who.DomainVerified || provider.UserInfoEndpoint() == "" {
		return who, err
	}
	// A provider may keep the address, or its standing, for the UserInfo endpoint.
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return who, err
	}
	if info.Subject != token.Subject {
		return who, fmt.Errorf("UserInfo describes %q, and the ID token %q", info.Subject, token.Subject)
	}
	return identity{Email: info.Email, Verified: truth(info.EmailVerified), HostedDomain: who.HostedDomain}, nil
}

func (who identity) verifiedAddress() (string, error) {
	if !who.Verified && !who.DomainVerified || strings.Count(who.Email, "@") != 1 {
		return "", fault.Forbidden("the identity provider has not verified an email address for you")
	}
	// Folding case would make some other letters, such as the Kelvin sign, someone else's address.
	if strings.ContainsFunc(who.Email, func(r rune) bool { return r > unicode.MaxASCII || r == ' ' }) {
		return "", fault.Forbidden("only an address in plain ASCII signs in through the identity provider; ask for an invitation")
	}
	return access.ParseUserID(who.Email)
}

// reachedBy lists the members that a verified address may join. Whoever invited that
// address may have chosen a member's password, and would read all that the person
// went on to store. So one with a password is joined only by a browser that has shown it.
func (s *Service) reachedBy(ctx context.Context, tx *db.Tx, session Session, address string) (reached []Workspace, err error) {
	var named []Workspace
	err = tx.SelectContext(ctx, &named, `
		SELECT tenant_id AS id, user_id, role FROM members WHERE user_id = $1 AND kind = $2 AND role <> '' ORDER BY tenant_id`, address, tenant.Person)
	if err != nil {
		return nil, err
	}
	if len(named) == 0 {
		return nil, fault.Forbidden("%s is not a member of any workspace here; ask an admin to add you", address)
	}
	for _, workspace := range named {
		if err := tenant.Lock(ctx, tx, workspace.ID); err != nil { // against an invitation being accepted
			return nil, err
		}
		ways, err := s.waysIn(ctx, tx, workspace.ID, address)
		if err != nil {
			return nil, err
		}
		_, unreached := session.Workspace(workspace.ID)
		if shown := session.Name == address && unreached == nil; shown || ways[address].OIDC || !ways[address].Password {
			reached = append(reached, workspace)
		}
	}
	if len(reached) == 0 {
		return nil, fault.Conflict("%s has a password here: sign in with it, then add %s on the Account page. "+
			"If you never chose one, ask an admin for a reset link", address, s.options.OIDC.Name)
	}
	return reached, nil
}

// signInVerified signs in the address's own login, which is never one with a password.
func (s *Service) signInVerified(ctx context.Context, tx *db.Tx, session Session, address string) (access.Secret, error) {
	reached, err := s.reachedBy(ctx, tx, session, address)
	if err != nil {
		return "", err
	}
	var loginID string
	err = tx.GetContext(ctx, &loginID, `
		INSERT INTO logins (id, name, password_hash, issuer, created_at) VALUES ($1, $2, '', $3, $4)
		ON CONFLICT (issuer, name) WHERE issuer <> '' DO UPDATE SET name = excluded.name RETURNING id`,
		db.NewID(), address, s.options.OIDC.Issuer, db.Now())
	if err != nil {
		return "", err
	}
	for _, workspace := range reached {
		if err := join(ctx, tx, loginID, workspace.Principal(), "a verified address"); err != nil {
			return "", err
		}
	}
	return startSession(ctx, tx, loginID)
}
