//go:build !linux

package sandbox

import "os"

func executable() (string, error) { return os.Executable() }

var canConfine = func() bool { return false }

func spawn(order order) (pid int, err error) { return order.forkExec() }

// adopted is empty: only Linux hands orphans to an ancestor.
func adopted() []int { return nil }
