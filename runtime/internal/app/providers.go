package app

import (
	"github.com/dewee-mcp/dewee/runtime/internal/base/egress"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/llm"
)

func (a *App) addProviders() *llm.Service {
	guard := egress.New(egress.Options{AllowedHosts: a.config.AllowedHosts})
	providers := llm.New(a.db, llm.Options{
		Box: secret.NewBox(a.config.EncryptionKey), Guard: guard, Silence: seconds(a.config.Models.TimeoutSeconds),
		ClaudeCLI: a.config.Models.ClaudeCLIPath, MaxProcesses: a.config.Models.ClaudeCLIMaxProcesses, Sandbox: a.sandbox(),
	})
	a.closers = append(a.closers, guard.CloseIdleConnections)
	a.managed.Providers = providers
	a.api.Providers(providers)
	return providers
}
