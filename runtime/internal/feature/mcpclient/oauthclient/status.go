package oauthclient

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
)

// The values of Status.Status.
const (
	NotConnected = "not_connected"
	Connected    = "connected"
	NeedsScopes  = "needs_scopes"
	Expired      = "expired"
)

// Status is where a token for a server stands. It holds no secret.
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

// Revoked says what a revocation did.
type Revoked struct {
	Deleted  bool   `json:"deleted" doc:"There was a token, and no call will carry it again."`
	AtIssuer bool   `json:"revoked_at_issuer" doc:"The authorization server has ended it too."`
	Reason   string `json:"reason,omitempty" doc:"Why it has not."`
}

// standing is all that is stored of one owner and one server, at one moment.
type standing struct {
	settings settings
	demands  demands
	token    *token // nil if there is none

	flowExpiresAt db.Time
	flowFailure   string
}

func (s *Service) readStanding(ctx context.Context, server Server, owner string) (now standing, err error) {
	err = s.db.Snapshot(ctx, func(q db.Querier) (err error) {
		if now.settings, err = s.readSettings(ctx, q, server); err != nil {
			return err
		}
		if now.demands, err = readDemands(ctx, q, holder{server.ID, owner}); err != nil {
			return err
		}
		if now.token, err = s.readToken(ctx, q, server, owner); err != nil {
			return err
		}
		err = q.QueryRowxContext(ctx, `SELECT expires_at, failure FROM mcp_oauth_flows WHERE server_id = $1 AND owner = $2`, server.ID, owner).
			Scan(&now.flowExpiresAt, &now.flowFailure)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		return err
	})
	return now, err
}

// Status reports on the server's shared token, from what is stored alone.
func (s *Service) Status(ctx context.Context, p access.Principal, server Server) (Status, error) {
	if err := cmp.Or(p.Require(access.OperatorRead), server.checkHTTP()); err != nil {
		return Status{}, err
	}
	return s.status(ctx, server, Shared)
}

func (s *Service) status(ctx context.Context, server Server, owner string) (Status, error) {
	stored, err := s.readStanding(ctx, server, owner)
	config, t := stored.settings.Config, stored.token
	status := Status{
		Server: server.Name, Status: NotConnected, LastError: stored.flowFailure,
		Pending:          stored.flowFailure == "" && stored.flowExpiresAt > db.Now(),
		RegistrationMode: config.RegistrationMode, Issuer: config.Issuer, ClientID: config.ClientID,
	}
	if err != nil || t == nil {
		return status, err
	}
	c := t.Grant.Client
	status.RegistrationMode, status.Issuer, status.ClientID = c.Mode, c.Issuer, c.ID
	status.Scopes, status.ExpiresAt, status.Refreshable = t.Scopes, t.ExpiresAt, t.Refresh != ""
	status.SignedInBy, status.SignedInAt = t.SignedInBy, t.SignedInAt
	status.MissingScopes = without(strings.Fields(stored.demands.StepUpScopes), union(t.Grant.Requested, t.Scopes))
	status.Connected = status.Refreshable || !t.expired(db.Now())
	status.LastError = cmp.Or(status.LastError, t.Ended)
	if stored.demands.RefusedSerial == t.serial {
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

// Revoke deletes the server's shared token and calls off a sign-in under way.
// Only then does it tell the issuer, which may be down.
func (s *Service) Revoke(ctx context.Context, p access.Principal, server Server) (Revoked, error) {
	if err := cmp.Or(p.Require(access.OperatorAdmin), server.checkHTTP()); err != nil {
		return Revoked{}, err
	}
	return s.revoke(ctx, p, server, Shared)
}

func (s *Service) revoke(ctx context.Context, p access.Principal, server Server, owner string) (Revoked, error) {
	var signIns []SignIn
	err := s.changeToken(ctx, server, func(tx *db.Tx) (err error) {
		if signIns, err = s.lockSignIns(ctx, tx, `server_id = $1 AND owner = $2`, server.ID, owner); err != nil {
			return err
		}
		if err := deleteFrom(ctx, tx, []string{tokensTable, flowsTable, challengesTable}, `server_id = $1 AND owner = $2`, server.ID, owner); err != nil {
			return err
		}
		return audit.Record(ctx, tx, p, "mcp_oauth.revoke", server.auditName(owner))
	})
	if err != nil || len(signIns) == 0 {
		return Revoked{}, err
	}
	ended := s.RevokeAll(ctx, signIns)[0]
	return Revoked{Deleted: true, AtIssuer: ended.Revoked, Reason: ended.Reason}, nil
}
