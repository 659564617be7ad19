package app

import (
	"context"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/oauthclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/stdio"
)

func (a *App) addUpstream(ctx context.Context) error {
	box, guard := secret.NewBox(a.config.EncryptionKey), egress.New(egress.Options{AllowedHosts: a.config.AllowedHosts})
	signIn := a.newServerOAuth(box, guard)
	servers, err := mcpclient.New(ctx, a.db, mcpclient.Options{
		Box: box, Guard: guard, OAuth: signIn, Traces: a.traces, Logger: a.Logger,
		Stdio: stdio.Runner{Sandbox: a.sandbox()}, Version: a.Version, MaxProcesses: a.config.MaxProcesses,
	})
	if err != nil {
		return err
	}
	a.tools.AddSource(mcpclient.Prefix, tool.Exposure{tool.Workflow: access.OperatorWrite, tool.Relay: access.OperatorWrite}, servers)
	a.servers, a.serverOAuth = servers, signIn
	a.holdings = append(a.holdings, mcpclient.Holdings()...)
	a.workers = append(a.workers, servers.Work)
	a.closers = append(a.closers, servers.Close)
	a.api.Servers(servers)
	a.api.ServerArchive(servers)
	a.api.ServerOAuth(signIn, servers.ForOAuth)

	// On a first start, the config file's servers are there as soon as their workspace is.
	if err := tenant.New(a.db).EnsureDefault(ctx); err != nil {
		return err
	}
	return servers.Configure(ctx, configured(a.config.Servers))
}

func configured(servers []config.Server) []mcpclient.Configured {
	var result []mcpclient.Configured
	for _, s := range servers {
		result = append(result, mcpclient.Configured{Tenant: s.Tenant, Definition: mcpclient.Definition{
			Name: s.Name, Transport: s.Transport, Command: s.Command, Args: s.Args, URL: s.URL,
			TimeoutSec: s.TimeoutSec, Enabled: s.Enabled, RequireUserCredentials: s.RequireUserCredentials, UserSettable: s.UserSettable,
			Credentials: mcpclient.Credentials{APIKey: s.APIKey, Headers: s.Headers, Env: s.Env},
		}})
	}
	return result
}

// newServerOAuth builds the OAuth client for external servers.
func (a *App) newServerOAuth(box *secret.Box, guard *egress.Guard) *oauthclient.Service {
	service := oauthclient.New(a.db, oauthclient.Options{Box: box, Guard: guard, PublicURL: a.config.PublicURL, Logger: a.Logger, Changed: mcpclient.Renew})
	a.holdings = append(a.holdings, service.Holding())
	a.closers = append(a.closers, func() {
		ctx, cancel := context.WithTimeout(context.Background(), unwindTimeout)
		defer cancel()
		service.Drain(ctx)
	})
	return service
}
