package harness

import "syscall"

// newProcessGroup also kills the child when the test binary dies, as a timeout or interrupt skips cleanups.
func newProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
