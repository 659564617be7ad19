package assert

import (
	"runtime"
	"testing"
)

// AllocatesUnder fails if work allocates the limit or more, in megabytes and
// garbage included. It counts the whole process, so it is not for parallel tests.
func AllocatesUnder(tb testing.TB, what string, megabytes uint64, work func()) {
	tb.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) / 1e6; allocated >= megabytes {
		tb.Errorf("%s allocated %d MB, want under %d", what, allocated, megabytes)
	}
}
