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

// paceCollector keeps garbage from doubling a large heap. What makes it large is
// indexes and open streams, which stay, or one large request. It sets the pace
// after every collection, since such a request is over in less than a second.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for percent := 100; ; {
		waitForCollection()
		metrics.Read(live)
		if next := gcPercent(live[0].Value.Uint64()); next != percent { // setting it stops the program for a moment
			percent = next
			debug.SetGCPercent(percent)
		}
	}
}

func waitForCollection() {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, collected)
	<-collected
}

// gcPercent lets the heap grow by livePercent plus spareHeap, and never by more than Go would.
func gcPercent(live uint64) int { return int(min(livePercent+100*spareHeap/max(live, 1), 100)) }
