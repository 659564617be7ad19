// Package app wires the runtime together, and runs it.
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
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/account"
	"github.com/dewee-mcp/dewee/runtime/internal/core/apikey"
	"github.com/dewee-mcp/dewee/runtime/internal/core/limit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/telemetry"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/authserver"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/chat"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
	"github.com/dewee-mcp/dewee/runtime/internal/server/admintools"
	"github.com/dewee-mcp/dewee/runtime/internal/server/api"
	"github.com/dewee-mcp/dewee/runtime/internal/server/dashboard"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

// Options are what a program decides, as opposed to its operator.
type Options struct {
	Version string
	Logger  *slog.Logger // slog.Default, if nil

	// Tools and Resources are served beside the product's own, under the same rules.
	Tools     []*tool.Tool
	Resources []tool.Resources
}

// App is a runtime that is ready to serve.
type App struct {
	config config.Config
	Options

	db            *db.DB
	authenticator *access.Authenticator
	traces        *trace.Recorder
	metrics       *telemetry.Metrics
	exporter      *telemetry.Exporter // nil without a collector
	tenants       *tenant.Service
	accounts      *account.Service
	apiFailures   *limit.Failures
	gate          *limit.Gate  // for /v1 and the dashboard
	redis         *limit.Redis // nil without GOCLAW_REDIS_URL
	public        *mcpserver.Endpoint
	bridge        net.Listener // nil without a Claude CLI
	workspace     *mcpserver.Endpoint
	handler       http.Handler

	// What features add.
	api         *api.API
	grants      *authserver.Service
	servers     *mcpclient.Service
	serverOAuth *oauthclient.Service
	turns       *chat.Service
	dashboard   *dashboard.Dashboard
	managed     admintools.Features
	tools       tool.Registry
	resources   []tool.Resources
	holdings    []tenant.Holding
	workers     []func(context.Context) // each runs until its context ends
	chores      []func(context.Context) error
	closers     []func() // for what calls need until the last has ended
}

// New opens and migrates the database, and builds every route.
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
	a := &App{config: settings, Options: options, db: database, traces: trace.NewRecorder(database)}
	if err := a.build(ctx); err != nil {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

func (a *App) build(ctx context.Context) (err error) {
	if err := a.settleKey(ctx); err != nil {
		return err
	}
	a.authenticator, err = access.NewAuthenticator(ctx, a.db, access.Tokens{
		Gateway:      access.Secret(a.config.GatewayToken),
		Server:       access.Secret(a.config.ServerToken),
		ServerTenant: a.config.ServerTenant,
		OAuth:        a.config.OAuth,
	})
	if err != nil {
		return err
	}
	a.workers = append(a.workers, func(ctx context.Context) { a.db.Maintain(ctx, a.Logger) })
	a.connectRedis()
	a.gate = limit.NewGate(a.config.API.RequestsPerMinute, a.config.API.MaxConcurrentRequests, a.redis)
	a.apiFailures = limit.NewFailures(a.config.Public.FailuresPerMinute, a.config.Public.GlobalFailuresPerMinute)
	a.api = api.New(a.authenticator, a.apiFailures, a.gate, a.Version, a.Logger)
	if a.dashboard, err = a.newDashboard(); err != nil {
		return err
	}

	if err := a.addFeatures(ctx); err != nil {
		return err
	}
	a.tools.Add(a.Tools...)
	a.resources = append(a.resources, a.Resources...)

	a.tenants = tenant.New(a.db, append(a.holdings, apikey.Holding(), account.Holding())...)
	if err := a.tenants.EnsureDefault(ctx); err != nil {
		return err
	}
	a.addAccounts()
	a.addPages()
	a.api.Tenants(a.tenants)
	a.api.Keys(apikey.New(a.db))
	a.api.History(a.traces, a.db)
	a.addWorkspaceTools()
	a.api.Diagnosis(a.diagnose)
	a.api.Status(a.publicStatus)
	a.public = a.publicEndpoint()
	a.workspace = a.workspaceEndpoint()
	a.warnOfMissingServerTenant()
	a.addTelemetry()

	a.handler = a.routes()
	return nil
}

// Close lets go of the database and of what features hold. Call it after Serve has returned.
func (a *App) Close() error {
	for _, end := range slices.Backward(a.closers) { // each may need those before it
		end()
	}
	return a.db.Close()
}
