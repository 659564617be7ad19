// Package configdir prevents a warning from Caddy in a process that has no home directory, as under
// systemd.
//
// Caddy looks for a configuration directory during initialisation and warns if there is none,
// although the gateway never uses it. This package sets the directory to Caddy's own fallback. It
// must import nothing but os, so that Go initialises it before Caddy.
package configdir

import "os"

func init() {
	if _, err := os.UserConfigDir(); err != nil {
		_ = os.Setenv("XDG_CONFIG_HOME", ".") // at worst the warning stays
	}
}
