// Package oauthclient signs in to external MCP servers with OAuth 2.1, and refreshes the tokens.
//
// An access token is sent only to the server that it was issued for, and a client secret only to
// its issuer (the authorization server). The whole state of a sign-in is stored, sealed, so any
// replica can finish it. Only one replica at a time refreshes a token.
package oauthclient

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// The codes of the faults that require a new sign-in.
const (
	CodeRequired = "oauth_required"
	CodeScope    = "oauth_scope_required"
)

// SharedOwner is the owner of the token that all of a server's callers share. Any other owner is a user id.
const SharedOwner = ""

const (
	// requestTimeout and maxDocumentBytes limit each HTTP request that this package makes itself.
	requestTimeout   = 10 * time.Second
	maxDocumentBytes = 256 << 10
)

// Server is an external MCP server. ID is empty if it is not saved. URL is empty if it uses stdio.
type Server struct{ TenantID, ID, Name, URL string }

// Options are the dependencies of a Service.
type Options struct {
	Box   *secret.Box
	Guard *egress.Guard
	// PublicURL is this instance's origin, from which the redirect URI is built.
	PublicURL string
	Logger    *slog.Logger // slog.Default, if nil

	// OnTokenChange runs in each transaction that stores a new sign-in's token or deletes a token, before
	// the token is written. It must make every replica discard its Transports for that server. A refresh
	// does not call it, nor does DeleteServerState.
	OnTokenChange func(ctx context.Context, tx *db.Tx, tenantID, serverID string) error
}

// Service holds the OAuth state of every tenant's servers.
type Service struct {
	db      *db.DB
	options Options
	http    *http.Client

	refreshes singleflight.Group
	drainMu   sync.RWMutex // read-locked by each refresh in flight, so that Drain can wait
}

// New returns a Service.
func New(database *db.DB, options Options) *Service {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &Service{db: database, options: options, http: options.Guard.Client(requestTimeout, maxDocumentBytes)}
}

// tokenKey identifies one owner's token for one server.
type tokenKey struct {
	ServerID string `db:"server_id"`
	Owner    string `db:"owner"`
}

// TokenOwners is a snapshot of which owners have a token for which of a tenant's servers.
type TokenOwners struct{ keys map[tokenKey]bool }

// ReadTokenOwners reads the snapshot for a tenant. It is valid until the next OnTokenChange or DeleteServerState.
func ReadTokenOwners(ctx context.Context, q db.Querier, tenantID string) (TokenOwners, error) {
	var rows []tokenKey
	err := q.SelectContext(ctx, &rows, `SELECT server_id, owner FROM mcp_oauth_tokens WHERE tenant_id = $1`, tenantID)
	owners := TokenOwners{keys: make(map[tokenKey]bool, len(rows))}
	for _, row := range rows {
		owners.keys[row] = true
	}
	return owners, err
}

// Owner returns whose token the user's calls send: the user's own, even if it has expired, or else
// the shared token. ok is false if neither exists.
func (h TokenOwners) Owner(serverID, userID string) (owner string, ok bool) {
	if h.keys[tokenKey{serverID, userID}] {
		return userID, true
	}
	return SharedOwner, h.keys[tokenKey{serverID, SharedOwner}]
}

// Holding deletes a member's own tokens, and the sign-ins that they started, when the member is removed.
func (s *Service) Holding() tenant.Holding {
	count := tenant.CountRows(tokensTable + ` WHERE ` + whereMember)
	return tenant.Holding{Name: "oauth_connections", Secret: true, Count: count, End: s.deleteMemberTokens, PrepareRevoke: s.lockMemberTokens}
}

const whereMember = `tenant_id = $1 AND owner = $2 AND owner <> '` + SharedOwner + `'`

func (s *Service) deleteMemberTokens(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	if userID == SharedOwner {
		return 0, nil
	}
	var serverIDs []string
	if err := tx.SelectContext(ctx, &serverIDs, `SELECT server_id FROM mcp_oauth_tokens WHERE `+whereMember+` ORDER BY server_id`, tenantID, userID); err != nil {
		return 0, err
	}
	for _, serverID := range serverIDs {
		if err := s.options.OnTokenChange(ctx, tx, tenantID, serverID); err != nil {
			return 0, err
		}
	}
	if err := deleteFrom(ctx, tx, []string{flowsTable}, `tenant_id = $1 AND $2 IN (owner, started_by)`, tenantID, userID); err != nil {
		return 0, err
	}
	return int64(len(serverIDs)), deleteFrom(ctx, tx, []string{tokensTable, challengesTable}, whereMember, tenantID, userID)
}

func (server Server) checkHTTP() error {
	if server.URL == "" {
		return fault.Invalid("%s is a stdio server; OAuth is for the sse and streamable-http transports", server.Name)
	}
	return nil
}

// checkOwner rejects a principal with no user, whose empty user id would select the shared token.
func (server Server) checkOwner(p access.Principal) error {
	if p.UserID == SharedOwner {
		return fault.Invalid("this credential has no user, so it has no token of its own")
	}
	return cmp.Or(p.Require(access.OperatorRead), server.checkHTTP())
}

func (server Server) auditName(owner string) string {
	if owner == SharedOwner {
		return server.Name
	}
	return server.Name + ", own account"
}

// signInError returns a fault that says why a sign-in is needed and how to start one. Its kind is
// conflict, because a 401 or 403 would tell our caller that their own credential is wrong.
func (server Server) signInError(code, reason string) error {
	if server.ID == "" {
		return fault.New(fault.KindConflict, code, "the server %s; give it an API key, or save it and run `dewee mcp oauth start`", reason)
	}
	return fault.New(fault.KindConflict, code, "%s %s; an admin can sign in with `dewee mcp oauth start %s`, or a member connect their own account in the dashboard", server.Name, reason, server.Name)
}

// warn logs err, if it is not nil. It is for steps that the caller's result does not depend on.
func (s *Service) warn(err error, message string, server Server) {
	if err != nil {
		s.options.Logger.Warn(message, "server", server.Name, "tenant", server.TenantID, "error", err)
	}
}
