// Package settings shows tests in other modules which variables the runtime reads.
package settings

import "github.com/dewee-mcp/dewee/runtime/internal/base/config"

// Variables lists them all, with the _FILE form of each secret.
func Variables() []string { return config.Variables() }
