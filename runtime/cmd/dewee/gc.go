package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	spareHeap   = 24 << 20
	livePercent = 20
)

// tuneGC lowers GOGC as the heap grows, so that garbage does not double a large heap. A large heap
// is mostly indexes and open streams, which are long-lived, or one large request. Such a request can
// be over in less than a second, so tuneGC adjusts after every collection.
func tuneGC() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; ; {
		waitForGC()
		metrics.Read(live)
		if next := gcPercent(live[0].Value.Uint64()); next != percent { // SetGCPercent briefly stops the world
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}

func waitForGC() {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, collected)
	<-collected
}

// gcPercent lets the heap grow by livePercent plus spareHeap, but never by more than Go's default of 100%.
func gcPercent(live uint64) int { return int(min(livePercent+100*spareHeap/max(live, 1), 100)) }
