package assert

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

// raceOverhead multiplies the limit under the race detector, which makes sync.Pool drop items and
// disables some compiler optimisations that avoid copies.
const raceOverhead = 3

// AllocatesUnder fails the test unless work allocates less than megabytes, garbage included. It
// counts the whole process's allocations, so do not use it in parallel tests.
func AllocatesUnder(tb testing.TB, what string, megabytes uint64, work func()) {
	tb.Helper()
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		megabytes *= raceOverhead
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	if allocated := (after.TotalAlloc - before.TotalAlloc) / 1e6; allocated >= megabytes {
		tb.Errorf("%s allocated %d MB, want under %d", what, allocated, megabytes)
	}
}
