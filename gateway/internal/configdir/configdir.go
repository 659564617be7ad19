// Package configdir keeps Caddy quiet in a process that has no home directory,
// as under systemd.
//
// Caddy looks for a configuration directory while it is being initialised, and
// warns if there is none, although the gateway never uses one. This package
// names the directory that Caddy would fall back to. It must import nothing but
// os, so that Go initialises it before Caddy.
package configdir

import "os"

func init() {
	if _, err := os.UserConfigDir(); err != nil {
		_ = os.Setenv("XDG_CONFIG_HOME", ".") // at worst the warning stays
	}
}
