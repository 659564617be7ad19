//go:build !unix

package caddymodule

import "net"

// isAlive cannot inspect an idle socket on this platform, so every call dials a new one.
func isAlive(net.Conn) bool { return false }
