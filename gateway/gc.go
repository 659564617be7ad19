package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// spareHeap is a fixed allowance of garbage. The live heap is only a few megabytes, so without
	// the allowance the collector would run every few hundred calls.
	spareHeap = 19 << 20
	// livePercent is the garbage allowed on top of spareHeap, as a percentage of the live heap. Go's
	// default of 100 would double the memory that each open stream costs.
	livePercent = 20
	// idleAllocBytes is the allocation per second below which the gateway counts as idle.
	idleAllocBytes = 256 << 10
)

// tuneGC adjusts GOGC every second, so that collections are rare under load, and returns memory to
// the system when the gateway is idle. A fixed, high GOGC would also make collections rare, but it
// would multiply the memory of every open stream.
func tuneGC() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var allocatedAtTick, allocatedAtRelease uint64
	for range time.Tick(time.Second) {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		debug.SetGCPercent(gcPercent(live))
		if allocated-allocatedAtTick < idleAllocBytes && allocated-allocatedAtRelease > spareHeap/8 {
			debug.FreeOSMemory()
			allocatedAtRelease = allocated
		}
		allocatedAtTick = allocated
	}
}

// gcPercent returns the GOGC that lets the heap grow by livePercent, plus spareHeap.
func gcPercent(live uint64) int {
	const smallestHeap = 4 << 20 // Go paces any smaller heap as if it were this size
	return int(livePercent + 100*spareHeap/max(live, smallestHeap))
}
