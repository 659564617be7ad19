//go:build !linux

package sandbox

import "os"

func executable() (string, error) { return os.Executable() }

var canConfine = func() bool { return false }

func spawn(spec spec) (pid int, err error) { return spec.forkExec() }

// childPIDs returns nothing, because only Linux lets the keeper adopt orphans.
func childPIDs() []int { return nil }
