//go:build unix

package caddymodule

import (
	"errors"
	"net"
	"syscall"
)

// isAlive reports whether an idle socket is still open and has nothing to read. The check must come
// before a request is written, because a request is never sent twice.
func isAlive(socket net.Conn) bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Control(func(fd uintptr) {
		var one [1]byte
		_, readErr = syscall.Read(int(fd), one[:]) // Go's sockets never block
	})
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
