// Package oauthclient signs in to external MCP servers with OAuth 2.1, and keeps the
// tokens fresh. A token goes only to the server that it was issued for, and a
// client secret only to its issuer. Everything that a sign-in needs is stored,
// sealed, so any replica can finish one; and only one refreshes at a time.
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
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// The codes of the faults that only signing in again can cure.
const (
	CodeRequired = "oauth_required"
	CodeScope    = "oauth_scope_required"
)

// Shared is the owner of the token that a server's callers share.
const Shared = ""

const (
	// requestTimeout and maxDocumentBytes bound each exchange with a remote party.
	requestTimeout   = 10 * time.Second
	maxDocumentBytes = 256 << 10
)

// Server is an external server. ID is empty for one that is not saved, and URL for a stdio one.
type Server struct{ TenantID, ID, Name, URL string }

// Options are what a Service depends on.
type Options struct {
	Box   *secret.Box
	Guard *egress.Guard
	// PublicURL is the origin to which browsers come back.
	PublicURL string
	Logger    *slog.Logger // slog.Default, if nil

	// Changed runs first in each transaction that gives or takes away a token of
	// a server. It must make every replica discard its Transports for that server.
	Changed func(ctx context.Context, tx *db.Tx, tenantID, serverID string) error
}

// Service holds the OAuth state of every tenant's servers.
type Service struct {
	db      *db.DB
	options Options
	http    *http.Client

	renewals singleflight.Group
	renewing sync.RWMutex // read-locked by each renewal in flight
}

// New returns a Service.
func New(database *db.DB, options Options) *Service {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	return &Service{db: database, options: options, http: options.Guard.Client(requestTimeout, maxDocumentBytes)}
}

// holder names one owner's standing with one server.
type holder struct {
	ServerID string `db:"server_id"`
	Owner    string `db:"owner"`
}

// Holders is who held a token for which of a tenant's servers, when it was read.
type Holders struct{ held map[holder]bool }

// ReadHolders reads the tenant's holders. They stand until Options.Changed is next called.
func ReadHolders(ctx context.Context, q db.Querier, tenantID string) (Holders, error) {
	var rows []holder
	err := q.SelectContext(ctx, &rows, `SELECT server_id, owner FROM mcp_oauth_tokens WHERE tenant_id = $1`, tenantID)
	holders := Holders{held: make(map[holder]bool, len(rows))}
	for _, row := range rows {
		holders.held[row] = true
	}
	return holders, err
}

// Owner says whose token the user's call would carry: their own, even if it has
// run out, or else the shared one. ok is false if there is neither.
func (h Holders) Owner(serverID, userID string) (owner string, ok bool) {
	if h.held[holder{serverID, userID}] {
		return userID, true
	}
	return Shared, h.held[holder{serverID, Shared}]
}

// Holding is a member's own tokens. The sign-ins that they began end with them too.
func (s *Service) Holding() tenant.Holding {
	count := tenant.CountRows(tokensTable + ` WHERE ` + ofMember)
	return tenant.Holding{Name: "oauth_connections", Private: true, Count: count, End: s.endHolding, SignIns: s.memberSignIns}
}

const ofMember = `tenant_id = $1 AND owner = $2 AND owner <> '` + Shared + `'`

func (s *Service) endHolding(ctx context.Context, tx *db.Tx, tenantID, userID string) (int64, error) {
	if userID == Shared {
		return 0, nil
	}
	var serverIDs []string
	if err := tx.SelectContext(ctx, &serverIDs, `SELECT server_id FROM mcp_oauth_tokens WHERE `+ofMember+` ORDER BY server_id`, tenantID, userID); err != nil {
		return 0, err
	}
	for _, serverID := range serverIDs {
		if err := s.options.Changed(ctx, tx, tenantID, serverID); err != nil {
			return 0, err
		}
	}
	if err := deleteFrom(ctx, tx, []string{flowsTable}, `tenant_id = $1 AND $2 IN (owner, started_by)`, tenantID, userID); err != nil {
		return 0, err
	}
	return int64(len(serverIDs)), deleteFrom(ctx, tx, []string{tokensTable, challengesTable}, ofMember, tenantID, userID)
}

func (server Server) checkHTTP() error {
	if server.URL == "" {
		return fault.Invalid("%s is a stdio server; OAuth is for the sse and streamable-http transports", server.Name)
	}
	return nil
}

// needsSignIn is a fault that says why, and what to do. It is a conflict, since
// a 401 or 403 would tell our own caller that their credential is at fault.
func (server Server) needsSignIn(code, why string) error {
	if server.ID == "" {
		return fault.New(fault.KindConflict, code, "the server %s; give it an API key, or save it and run `dewee mcp oauth start`", why)
	}
	return fault.New(fault.KindConflict, code, "%s %s; an admin can sign in with `dewee mcp oauth start %s`, or a member connect their own account in the dashboard", server.Name, why, server.Name)
}

// warn logs the failure of a step that the caller's result does not depend on.
func (s *Service) warn(err error, message string, server Server) {
	if err != nil {
		s.options.Logger.Warn(message, "server", server.Name, "tenant", server.TenantID, "error", err)
	}
}
