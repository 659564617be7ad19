// Package localsocket lets commands find the runtime that uses a data directory. The runtime
// listens on a Unix socket that only the directory's owner can create. A TCP port would be unsafe:
// another program could take it later and receive what a command sends.
package localsocket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/gofrs/flock"
)

const (
	socketName = "dewee.sock"
	lockName   = "dewee.lock"
)

// usablePath matches a path that fits in a socket address on Linux and macOS, and that has no
// character with a special meaning in the gateway's list of upstreams.
var usablePath = regexp.MustCompile(`^[\w./-]{1,100}$`)

var (
	// ErrRunning means that another process holds the data directory's socket.
	ErrRunning = errors.New("another instance is running")
	// ErrNotRunning means that no process listens on the socket.
	ErrNotRunning = errors.New("no instance is running")
)

// Socket is the data directory's socket, held by this process until Release.
type Socket struct {
	net.Listener

	lock    *flock.Flock
	path    string // in the data directory: the socket, or a symlink to it
	tempDir string // holds the socket if path is a symlink
}

// Claim locks the data directory and listens on its socket. The system releases the lock when a
// process ends, so the holder of the lock can safely replace a socket left by a crash.
func Claim(dataDir string) (*Socket, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, err
	}
	s := &Socket{lock: flock.New(filepath.Join(dataDir, lockName)), path: filepath.Join(dataDir, socketName)}
	locked, err := s.lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, ErrRunning
	}
	if err := s.listen(); err != nil {
		s.Release()
		return nil, err
	}
	return s, nil
}

func (s *Socket) listen() (err error) {
	if err := os.Remove(s.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	path := s.path
	if !usablePath.MatchString(path) {
		// Use /tmp, because TMPDIR may be too long as well.
		if s.tempDir, err = os.MkdirTemp("/tmp", "dewee-"); err != nil {
			return err
		}
		path = filepath.Join(s.tempDir, socketName)
		if err := os.Symlink(path, s.path); err != nil {
			return err
		}
	}
	if s.Listener, err = net.Listen("unix", path); err != nil {
		return err
	}
	return os.Chmod(path, 0o600)
}

// Release closes and removes the socket, and lets another process claim it.
func (s *Socket) Release() {
	if s.Listener != nil {
		s.Close()
	}
	os.Remove(s.path)
	if s.tempDir != "" {
		os.Remove(s.tempDir)
	}
	s.lock.Close()
}

// Dial connects to the runtime that holds the data directory's socket.
func Dial(ctx context.Context, dataDir string) (net.Conn, error) {
	path := filepath.Join(dataDir, socketName)
	if target, err := os.Readlink(path); err == nil {
		// After a crash and a reboot, another user could recreate the link's folder in /tmp.
		if !sameOwner(path, filepath.Dir(target)) {
			return nil, ErrNotRunning
		}
		path = target
	} else if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || dataDir == "" {
		return nil, ErrNotRunning
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED) {
		return nil, ErrNotRunning
	}
	if err != nil {
		return nil, fmt.Errorf("reach the instance in %s: %w", dataDir, err)
	}
	return conn, nil
}

func sameOwner(a, b string) bool {
	var first, second syscall.Stat_t
	return syscall.Lstat(a, &first) == nil && syscall.Lstat(b, &second) == nil && first.Uid == second.Uid
}
