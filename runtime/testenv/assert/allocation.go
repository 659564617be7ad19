package assert

import (
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
)

// raceOverhead allows for the race detector, under which pools drop their items
// and the compiler no longer saves some copies.
const raceOverhead = 3

// AllocatesUnder fails if work allocates the limit or more, in megabytes and
// garbage included. It counts the whole process, so it is not for parallel tests.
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
