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
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

const (
	// revokeTimeout bounds all the revocations of one change together.
	revokeTimeout     = requestTimeout
	revocationsAtOnce = 16
)

// SignIn is a token that is being deleted, with all that it takes to revoke it afterwards.
type SignIn struct {
	server Server
	owner  string
	token  *token // nil if it cannot be read
}

// Forgotten is what Forget deleted.
type Forgotten struct {
	SignIns      []SignIn
	ClientSecret bool
}

// Forget deletes a server's configuration, tokens and sign-ins under way, because
// the server is being removed or will point elsewhere. Once tx has committed, the
// caller passes the sign-ins to RevokeAll.
func (s *Service) Forget(ctx context.Context, tx *db.Tx, server Server) (Forgotten, error) {
	if err := lock(ctx, tx, server); err != nil {
		return Forgotten{}, err
	}
	stored, err := s.readSettings(ctx, tx, server)
	if err != nil && !errors.Is(err, secret.ErrUnreadable) {
		return Forgotten{}, err
	}
	signIns, err := s.lockSignIns(ctx, tx, `server_id = $1`, server.ID)
	if err != nil {
		return Forgotten{}, err
	}
	forgotten := Forgotten{SignIns: signIns, ClientSecret: stored.Config.ClientSecret != ""}
	return forgotten, deleteFrom(ctx, tx, []string{settingsTable, tokensTable, flowsTable, challengesTable}, `server_id = $1`, server.ID)
}

func (s *Service) memberSignIns(ctx context.Context, tx *db.Tx, tenantID, userID string) (tenant.RevokeSignIns, error) {
	signIns, err := s.lockSignIns(ctx, tx, ofMember, tenantID, userID)
	return func(ctx context.Context) tenant.EndedSignIns { return s.RevokeAll(ctx, signIns) }, err
}

// lockSignIns reads tokens that tx is about to delete. The lock makes a refresh
// that is being stored finish first, so that it is the latest token that is revoked.
func (s *Service) lockSignIns(ctx context.Context, tx *db.Tx, where string, args ...any) ([]SignIn, error) {
	var rows []struct {
		holder

		TenantID string `db:"tenant_id"`
		Sealed   string `db:"sealed"`
	}
	err := tx.SelectContext(ctx, &rows, `UPDATE mcp_oauth_tokens SET serial = serial WHERE `+where+` RETURNING server_id, owner, tenant_id, sealed`, args...)
	if err != nil {
		return nil, err
	}
	var signIns []SignIn
	for _, row := range rows {
		signIn := SignIn{server: Server{TenantID: row.TenantID, ID: row.ServerID}, owner: row.Owner}
		if err := tx.GetContext(ctx, &signIn.server.Name, `SELECT name FROM mcp_servers WHERE id = $1`, row.ServerID); err != nil {
			return nil, err
		}
		if held, err := open[token](s.options.Box, row.Sealed, tokenColumn, row.ServerID, row.Owner); err == nil {
			signIn.token, signIn.server.URL = held, held.Grant.ServerURL
			stored, err := s.readSettings(ctx, tx, signIn.server)
			if err != nil && !errors.Is(err, secret.ErrUnreadable) {
				return nil, err
			}
			held.Grant.Client.takeRotatedSecret(stored.Config)
		}
		signIns = append(signIns, signIn)
	}
	slices.SortFunc(signIns, func(a, b SignIn) int {
		return cmp.Or(cmp.Compare(a.server.Name, b.server.Name), cmp.Compare(a.owner, b.owner))
	})
	return signIns, nil
}

// RevokeAll asks the issuers to end tokens that have been deleted here. Each goes
// only to the endpoint that its issuer named at the sign-in. No copy is left, so
// this goes on even if the caller leaves.
func (s *Service) RevokeAll(ctx context.Context, signIns []SignIn) tenant.EndedSignIns {
	if len(signIns) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeTimeout)
	defer cancel()
	ended := make(tenant.EndedSignIns, len(signIns))
	var revoking errgroup.Group
	revoking.SetLimit(revocationsAtOnce)
	for i, signIn := range signIns {
		revoking.Go(func() error {
			ended[i] = tenant.EndedSignIn{Server: signIn.server.Name, UserID: signIn.owner, Revoked: true}
			if failure := s.revokeAtIssuer(ctx, signIn.token); failure != nil {
				ended[i].Revoked, ended[i].Reason = false, failure.Message
				s.warn(failure, "a deleted token could not be revoked at its issuer", signIn.server)
			}
			return nil
		})
	}
	revoking.Wait() //nolint:errcheck // each failure is in ended
	return ended
}

// revokeAtIssuer asks the issuer to end a token (RFC 7009), and returns why it has not.
func (s *Service) revokeAtIssuer(ctx context.Context, t *token) *fault.Error {
	switch {
	case t == nil:
		return unusable("the stored token cannot be read")
	case t.Ended != "":
		return nil // the issuer has ended it already
	case t.Grant.RevocationURL == "":
		return unusable("the issuer offers no revocation")
	case t.Refresh == "":
		return s.revokeOne(ctx, t.Grant, "access_token", t.Access)
	}
	// The refresh token lasts longest, so it goes first. Ending it should end the other too, but an issuer need not.
	refreshFailure := s.revokeOne(ctx, t.Grant, "refresh_token", t.Refresh)
	if t.expired(db.Now()) {
		return refreshFailure
	}
	accessFailure := s.revokeOne(ctx, t.Grant, "access_token", t.Access)
	if refreshFailure == nil && accessFailure != nil {
		return unusable("the refresh token is revoked, but the access token may work until it expires: %s", accessFailure.Message)
	}
	return refreshFailure
}

func (s *Service) revokeOne(ctx context.Context, precondition grant, kind, value string) *fault.Error {
	c := precondition.Client
	form := url.Values{"token": {value}, "token_type_hint": {kind}}
	if c.AuthMethod != authBasic {
		form.Set("client_id", c.ID)
	}
	if c.AuthMethod == authPost {
		form.Set("client_secret", c.Secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, precondition.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return explain("the issuer", err)
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if c.AuthMethod == authBasic {
		request.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	}
	response, err := s.http.Do(request)
	if err != nil {
		return explain("the issuer", err)
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return unusable("the issuer answered with the status %d", response.StatusCode)
	}
	return nil
}
