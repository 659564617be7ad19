// Package authserver has the rules and the storage of the OAuth 2.1 authorization server.
//
// A grant is one member's consent for one client at one endpoint. It is stored as an API key whose secrets are the
// access tokens, so the rules for keys apply. The member's current role caps the grant's scopes. Rate limits count
// per grant, so a refresh does not reset them. Revocation takes effect on the next request. Codes, tokens and client
// secrets are stored only as hashes.
package authserver

import (
	"context"
	"net/http"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
)

const (
	codeLifetime   = 5 * time.Minute
	accessLifetime = time.Hour
	// idleLifetime is how long a grant lasts without a refresh.
	idleLifetime = 30 * 24 * time.Hour
	// endedRetention is how long an expired or revoked grant is kept, so that a use of its tokens is still traced.
	endedRetention = 7 * 24 * time.Hour

	refreshesPerMinute = 600
)

// The error codes of RFC 6749, 7591 and 8707. They are used as the codes of faults.
const (
	CodeAccessDenied        = "access_denied"
	CodeInvalidClient       = "invalid_client"
	CodeInvalidGrant        = "invalid_grant"
	CodeInvalidMetadata     = "invalid_client_metadata"
	CodeInvalidRedirect     = "invalid_redirect_uri"
	CodeInvalidRequest      = "invalid_request"
	CodeInvalidTarget       = "invalid_target"
	CodeUnavailable         = "temporarily_unavailable"
	CodeUnsupportedGrant    = "unsupported_grant_type"
	CodeUnsupportedResponse = "unsupported_response_type"
)

func oauthError(code, format string, args ...any) *fault.Error {
	return fault.New(fault.KindInvalid, code, format, args...)
}

// Service is the authorization server. Package server/oauth has its HTTP endpoints.
type Service struct {
	db           *db.DB
	issuer       string
	resources    []Resource
	httpClient   *http.Client
	refreshLimit *limit.Budgets
}

// New returns a Service with no resources. issuer is the instance's public origin.
func New(database *db.DB, issuer string, guard *egress.Guard) *Service {
	return &Service{
		db:           database,
		issuer:       issuer,
		httpClient:   guard.Client(documentTimeout, MaxMetadataBytes),
		refreshLimit: limit.NewBudgets(refreshesPerMinute, 0, 0),
	}
}

// Issuer returns the issuer identifier (RFC 8414).
func (s *Service) Issuer() string { return s.issuer }

// Prune deletes grants that ended long ago, and old dynamic registrations that have no grant.
func (s *Service) Prune(ctx context.Context) error {
	const ended = `client_id <> '' AND (expires_at < $1 OR revoked_at BETWEEN 1 AND $1)`
	return s.db.Write(ctx, func(tx *db.Tx) error {
		before := db.Now().Add(-endedRetention)
		if _, err := tx.ExecContext(ctx, `DELETE FROM api_key_secrets WHERE key_id IN (SELECT id FROM api_keys WHERE `+ended+`)`, before); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM api_keys WHERE `+ended, before); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM oauth_clients WHERE `+whereUnused+` AND created_at < $1`, db.Now().Add(-unusedLifetime))
		return err
	})
}
