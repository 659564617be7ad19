// Package mcpclient makes the tools of external MCP servers usable by a tenant's
// agents and workflows. Nothing is usable until it is granted, and a granted tool
// that changes is held back until it is approved. Secrets are sealed at rest, go
// only to the place that they were entered for, and never on another user's
// connection. Every call starts with a read of the tenant's version, so a change
// holds on every replica from the next call.
package mcpclient

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/cache"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
)

const (
	catalogBudget = 128 << 20
	// reviewEvery is how soon a replica that gets no call ends a removed server's connections.
	reviewEvery = 2 * time.Second
)

// Stdio runs stdio servers, and knows what they may be given.
type Stdio interface {
	// CheckCommand refuses a command that is not on the allowlist.
	CheckCommand(command string, args []string) error
	// CheckEnvKey refuses a variable that loads code or redirects a runtime.
	CheckEnvKey(key string) error
	// Open returns a transport that is not started. Unless the process is
	// trusted, it drops the variables that CheckEnvKey refuses.
	Open(process Process) (connection.Child, error)
}

// Process is a stdio server to run.
type Process struct {
	Command string
	Args    []string
	Env     map[string]string
	// Trusted marks a server of the config file.
	Trusted bool
}

// Options are what a Service depends on.
type Options struct {
	Box    *secret.Box
	Guard  *egress.Guard
	OAuth  *oauthclient.Service
	Stdio  Stdio
	Traces *trace.Recorder
	Logger *slog.Logger // slog.Default, if nil

	Version      string // of the runtime, which servers are told
	MaxProcesses int
}

// Service holds every tenant's external servers.
type Service struct {
	db      *db.DB
	options Options

	versions *db.Lookup[db.Version]
	catalogs *cache.Copies[string, *catalog]
	loads    atomic.Int64 // of catalogs
	pool     *connection.Pool

	// waiting are the config file's servers whose tenant does not exist yet.
	waiting     []Configured
	configuring sync.Mutex // guards waiting
}

// New returns a Service, which has connected to nothing.
func New(ctx context.Context, database *db.DB, options Options) (*Service, error) {
	versions, err := db.NewLookup(ctx, database, `SELECT wanted.n, t.servers_version, t.servers_stamp FROM wanted JOIN tenants t ON t.id = wanted.name`,
		func(version *db.Version) []any { return []any{&version.Number, &version.Stamp} })
	if err != nil {
		return nil, err
	}
	options.Logger = cmp.Or(options.Logger, slog.Default())
	s := &Service{db: database, options: options, versions: versions, pool: connection.NewPool(options.Version, options.MaxProcesses)}
	s.catalogs = cache.New(catalogBudget, s.refresh)
	return s, nil
}

// Work ends idle connections, and those that a change on another replica has outdated, until ctx ends.
func (s *Service) Work(ctx context.Context) {
	for ticks := time.Tick(reviewEvery); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-ticks:
			for _, tenantID := range s.pool.Expire(now) {
				s.review(ctx, tenantID)
			}
			s.placeWaiting(ctx)
		}
	}
}

// Close ends every connection and process.
func (s *Service) Close() {
	s.pool.Close()
	s.options.Guard.CloseIdleConnections()
}

// review ends the connections that the tenant's settings no longer call for.
func (s *Service) review(ctx context.Context, tenantID string) {
	if !s.pool.Has(tenantID) {
		return
	}
	current, err := s.catalog(ctx, tenantID)
	if err != nil {
		return // no call can be made either, and the next review will do it
	}
	s.pool.Review(tenantID, func(target *connection.Target) connection.Verdict {
		switch server := current.byID[target.Server]; {
		case target.Version > current.load, server != nil && server.Enabled && server.wants(target.Key):
			return connection.Keep
		case server == nil || !server.Enabled:
			return connection.Cut
		}
		return connection.Retire
	})
}

func advance(ctx context.Context, tx *db.Tx, tenantID string) error {
	return db.ServersCounter.Advance(ctx, tx, tenantID)
}

func touch(ctx context.Context, tx *db.Tx, serverID string) error {
	_, err := tx.ExecContext(ctx, `UPDATE mcp_servers SET version = version + 1 WHERE id = $1`, serverID)
	return err
}

// Renew makes every replica connect to a server anew, once tx commits.
func Renew(ctx context.Context, tx *db.Tx, tenantID, serverID string) error {
	if err := advance(ctx, tx, tenantID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `
		UPDATE mcp_servers SET version = version + 1, generation = generation + 1 WHERE tenant_id = $1 AND id = $2`, tenantID, serverID)
	return err
}
