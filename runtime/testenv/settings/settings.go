// Package settings exposes the runtime's list of environment variables to tests in other modules.
package settings

import "github.com/dewee-mcp/dewee/runtime/internal/base/config"

// Variables lists every variable that the runtime reads, including the _FILE form of each secret.
func Variables() []string { return config.Variables() }
