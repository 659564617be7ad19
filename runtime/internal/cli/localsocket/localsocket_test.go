package localsocket

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneProcessHoldsTheSocket(t *testing.T) {
	for name, folder := range map[string]string{"short": "d", "deep": strings.Repeat("deep/", 40), "odd": "a, {b}"} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), folder)
			expectDial := func(want error) {
				t.Helper()
				conn, err := Dial(t.Context(), dir)
				if !errors.Is(err, want) {
					t.Fatalf("Dial: %v, want %v", err, want)
				}
				if err == nil {
					conn.Close()
				}
			}
			expectDial(ErrNotRunning)

			crashed, err := Claim(dir)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := Claim(dir); !errors.Is(err, ErrRunning) {
				t.Fatalf("second Claim: %v", err)
			}
			expectDial(nil)

			crashed.Listener.(*net.UnixListener).SetUnlinkOnClose(false)
			crashed.Close()
			crashed.lock.Close()
			defer os.RemoveAll(crashed.tempDir)
			expectDial(ErrNotRunning)

			socket, err := Claim(dir)
			if err != nil {
				t.Fatalf("Claim after a crash: %v", err)
			}
			expectDial(nil)
			socket.Release()
			expectDial(ErrNotRunning)
			if _, err := os.Lstat(socket.Addr().String()); err == nil {
				t.Error("Release left the socket behind")
			}
		})
	}
}
