// Package authserver keeps what members have allowed AI clients to do: the rules and
// the storage of the OAuth 2.1 authorization server.
//
// A grant is one member's consent for one client at one endpoint. It is stored as
// a key, with its access tokens as that key's secrets, so all that holds for keys
// holds for it: the member's present role caps it, limits count against it however
// often it is refreshed, and its end holds on the next request. Only hashes of
// codes, tokens and client secrets are stored.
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
	// endedRetention is how long the use of an ended grant's tokens is still traced.
	endedRetention = 7 * 24 * time.Hour

	refreshesPerMinute = 600
)

// The error codes of RFC 6749, 7591 and 8707, as a fault carries them.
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

func refuse(code, format string, args ...any) *fault.Error {
	return fault.New(fault.KindInvalid, code, format, args...)
}

// Service is the authorization server, apart from HTTP.
type Service struct {
	db        *db.DB
	issuer    string
	resources []Resource
	documents *http.Client
	refreshes *limit.Budgets
}

// New returns a service that protects no resource yet. The issuer is the
// instance's public origin.
func New(database *db.DB, issuer string, guard *egress.Guard) *Service {
	return &Service{
		db:        database,
		issuer:    issuer,
		documents: guard.Client(documentTimeout, MaxMetadataBytes),
		refreshes: limit.NewBudgets(refreshesPerMinute, 0, 0),
	}
}

// Issuer is the origin that names this server.
func (s *Service) Issuer() string { return s.issuer }

// Prune deletes the grants that ended long ago, and the registrations that no grant needs.
func (s *Service) Prune(ctx context.Context) error {
	const ended = `client_id <> '' AND (expires_at < $1 OR revoked_at BETWEEN 1 AND $1)`
	return s.db.Write(ctx, func(tx *db.Tx) error {
		before := fromNow(-endedRetention)
		if _, err := tx.ExecContext(ctx, `DELETE FROM api_key_secrets WHERE key_id IN (SELECT id FROM api_keys WHERE `+ended+`)`, before); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `DELETE FROM api_keys WHERE `+ended, before); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM oauth_clients WHERE `+unusedClient+` AND created_at < $1`, fromNow(-unusedLifetime))
		return err
	})
}

func fromNow(d time.Duration) db.Time { return db.At(time.Now().Add(d)) }
