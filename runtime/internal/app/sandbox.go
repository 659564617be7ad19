package app

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/dewee-mcp/dewee/runtime/internal/base/config"
	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
)

// sandbox is where the runtime starts other programs.
func (a *App) sandbox() *sandbox.Sandbox {
	homes := filepath.Join(a.config.DataDir, "homes")
	if a.config.StorageBackend == config.Postgres { // such a runtime may have no data directory
		homes = filepath.Join(os.TempDir(), fmt.Sprintf("dewee-homes-%d", os.Geteuid()))
	}
	// Compose and most shells' start scripts take the secrets from this file.
	dotEnv, _ := filepath.Abs(".env")
	return &sandbox.Sandbox{
		Homes:   homes,
		Private: append([]string{a.config.DataDir, dotEnv}, a.config.SecretFiles...),
		Shared:  a.config.SandboxPaths,
		Off:     !a.config.Sandbox,
	}
}
