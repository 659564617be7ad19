package oauthclient

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// The values of Status.Status.
const (
	NotConnected = "not_connected"
	Connected    = "connected"
	NeedsScopes  = "needs_scopes"
	Expired      = "expired"
)

// Status describes one owner's token for a server. It contains no secret.
type Status struct {
	Server    string `json:"server"`
	Status    string `json:"status" enum:"not_connected,connected,needs_scopes,expired"`
	Connected bool   `json:"connected" doc:"There is a token that is valid or can be refreshed."`
	Pending   bool   `json:"pending" doc:"A sign-in has been started, and has not ended."`
	LastError string `json:"last_error,omitempty"`

	RegistrationMode string   `json:"registration_mode" doc:"The mode that gave the token, or else the configured one."`
	Issuer           string   `json:"issuer,omitempty"`
	ClientID         string   `json:"client_id,omitempty"`
	Scopes           []string `json:"scopes"`
	MissingScopes    []string `json:"missing_scopes,omitempty" doc:"Needed by refused calls. The next sign-in asks for them."`
	ExpiresAt        db.Time  `json:"expires_at,omitzero"`
	Refreshable      bool     `json:"refreshable"`
	SignedInBy       string   `json:"signed_in_by,omitempty"`
	SignedInAt       db.Time  `json:"signed_in_at,omitzero"`
}

// storedState is a consistent snapshot of everything stored for one owner and one server.
type storedState struct {
	settings   settings
	challenges challengeSummary
	token      *token // nil if there is none

	flowExpiresAt db.Time
	flowFailure   string
}

func (s *Service) readState(ctx context.Context, server Server, owner string) (state storedState, err error) {
	err = s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		if state.settings, err = s.readSettings(ctx, q, server); err != nil {
			return err
		}
		if state.challenges, err = readChallenges(ctx, q, tokenKey{server.ID, owner}); err != nil {
			return err
		}
		if state.token, err = s.readToken(ctx, q, server, owner); err != nil {
			return err
		}
		err = q.QueryRowxContext(ctx, `SELECT expires_at, failure FROM mcp_oauth_flows WHERE server_id = $1 AND owner = $2`, server.ID, owner).
			Scan(&state.flowExpiresAt, &state.flowFailure)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	})
	return state, err
}

// Status reports on the server's shared token. It reads the database, and makes no network request.
func (s *Service) Status(ctx context.Context, p access.Principal, server Server) (Status, error) {
	if err := cmp.Or(p.Require(access.OperatorRead), server.checkHTTP()); err != nil {
		return Status{}, err
	}
	return s.status(ctx, server, SharedOwner)
}

// OwnStatus is Status for p's own token.
func (s *Service) OwnStatus(ctx context.Context, p access.Principal, server Server) (Status, error) {
	if err := server.checkOwner(p); err != nil {
		return Status{}, err
	}
	return s.status(ctx, server, p.UserID)
}

func (s *Service) status(ctx context.Context, server Server, owner string) (Status, error) {
	stored, err := s.readState(ctx, server, owner)
	cfg, t := stored.settings.Config, stored.token
	status := Status{
		Server: server.Name, Status: NotConnected, LastError: stored.flowFailure,
		Pending:          stored.flowFailure == "" && stored.flowExpiresAt > db.Now(),
		RegistrationMode: cfg.RegistrationMode, Issuer: cfg.Issuer, ClientID: cfg.ClientID,
	}
	if err != nil || t == nil {
		return status, err
	}
	c := t.Grant.Client
	status.RegistrationMode, status.Issuer, status.ClientID = c.Mode, c.Issuer, c.ID
	status.Scopes, status.ExpiresAt, status.Refreshable = t.Scopes, t.ExpiresAt, t.Refresh != ""
	status.SignedInBy, status.SignedInAt = t.SignedInBy, t.SignedInAt
	status.MissingScopes = difference(strings.Fields(stored.challenges.StepUpScopes), union(t.Grant.Requested, t.Scopes))
	status.Connected = status.Refreshable || !t.expired(db.Now())
	status.LastError = cmp.Or(status.LastError, t.EndReason)
	if stored.challenges.RejectedSerial == t.serial {
		status.LastError = cmp.Or(status.LastError, "the server has refused this token")
	}
	switch {
	case !status.Connected:
		status.Status = Expired
	case len(status.MissingScopes) > 0:
		status.Status = NeedsScopes
	default:
		status.Status = Connected
	}
	return status, nil
}
