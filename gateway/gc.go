package main

import (
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// spareHeap is the garbage allowed on top of a share of the live heap. That
	// is a few megabytes, so without it the collector runs every few hundred calls.
	spareHeap = 19 << 20
	// livePercent is that share. Go's usual 100 would double the cost of an open stream.
	livePercent = 20
	// quietBytes is the most that a second may allocate and still count as idle.
	quietBytes = 256 << 10
)

// paceCollector spends memory on speed while there is work, and gives it back
// when there is none. A fixed, high GOGC would do the first, but would also
// multiply the memory of every open stream.
func paceCollector() {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var atLastTick, atLastRelease uint64
	for range time.Tick(time.Second) {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		debug.SetGCPercent(gcPercent(live))
		if allocated-atLastTick < quietBytes && allocated-atLastRelease > spareHeap/8 {
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastTick = allocated
	}
}

// gcPercent returns the GOGC that lets the heap grow by livePercent, plus spareHeap.
func gcPercent(live uint64) int {
	const smallestHeap = 4 << 20 // Go paces any smaller heap as if it were this size
	return int(livePercent + 100*spareHeap/max(live, smallestHeap))
}
