package config

import "runtime/debug"

// defaultIndexBudgetMB is 2 GiB, or half of Go's memory limit if that is less.
func defaultIndexBudgetMB() int {
	limitMB := debug.SetMemoryLimit(-1) >> 20
	return int(max(1, min(2048, limitMB/2)))
}
