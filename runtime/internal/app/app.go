// Package app wires the runtime together, and runs it. Each of these files is one list:
//
//   - services.go builds every service once, each after those that it needs;
//   - tools.go registers the tools;
//   - endpoints.go describes the MCP endpoints;
//   - routes.go mounts every HTTP route;
//   - background.go names the jobs and the workers.
package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
)

// Options are set by the program that embeds the runtime. The operator's settings are in config.Config.
type Options struct {
	Version string
	Logger  *slog.Logger // slog.Default, if nil

	// Tools and Resources are served beside the product's own, under the same rules.
	Tools     []*tool.Tool
	Resources []tool.Resources
}

// App is a runtime that is ready to serve.
type App struct {
	Options
	services

	config config.Config
	db     *db.DB

	public, workspace *endpoint
	bridge            net.Listener // nil without a Claude CLI
	handler           http.Handler
	closers           []func() // Close calls them last to first, since each may need those before it
}

// New opens and migrates the database, builds the services, and mounts their routes.
func New(ctx context.Context, settings config.Config, options Options) (*App, error) {
	if options.Logger == nil {
		options.Logger = slog.Default()
	}
	database, err := db.Open(ctx, settings.PostgresDSN, settings.DataDir)
	if err != nil {
		setting := "GOCLAW_DATA_DIR"
		if settings.PostgresDSN != "" {
			setting = "GOCLAW_POSTGRES_DSN"
		}
		return nil, fmt.Errorf("%s: cannot open the database: %w", setting, err)
	}
	database.SetMaxConnections(settings.PostgresMaxConnections)
	a := &App{config: settings, Options: options, db: database}
	if err := a.build(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) build(ctx context.Context) (err error) {
	if err := a.prepareEncryptionKey(ctx); err != nil {
		return err
	}
	if err := a.buildServices(ctx); err != nil {
		return err
	}
	a.registerTools()
	a.startTelemetry()
	a.public, a.workspace = a.buildEndpoint(a.publicEndpoint()), a.buildEndpoint(a.workspaceEndpoint())
	if a.handler, err = a.routes(); err != nil {
		return err
	}
	return a.seed(ctx)
}

// seed stores what the settings call for: the default workspace, and the config file's servers.
func (a *App) seed(ctx context.Context) error {
	if err := a.tenants.EnsureDefault(ctx); err != nil {
		return err
	}
	// Only a warning, because the workspace can be created only through a running instance.
	if a.lacksServerTenant() {
		a.Logger.Warn("GOCLAW_MCP_SERVER_TENANT_ID names no workspace; the server token is refused until it does")
	}
	return a.configureServers(ctx)
}

// ClaimLink creates the one-time link by which someone becomes the first owner. It
// returns account.ErrClaimed if the instance already has an owner.
func (a *App) ClaimLink(ctx context.Context) (account.Link, error) {
	return a.accounts.CreateClaimLink(ctx)
}

// Close releases the services and the database. Call it after Serve has returned.
func (a *App) Close() error {
	for _, closeService := range slices.Backward(a.closers) {
		closeService()
	}
	return a.db.Close()
}
