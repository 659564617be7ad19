package harness

import "syscall"

// newProcessGroup puts a child in its own process group, and has the kernel kill the child when the
// test binary dies. A test binary that times out or is interrupted runs no cleanups.
func newProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
