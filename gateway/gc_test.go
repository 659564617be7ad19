package main

import "testing"

func TestSpareHeapDoesNotGrowWithTheLiveHeap(t *testing.T) {
	for _, live := range []uint64{4 << 20, 50 << 20, 2 << 30} {
		garbage := live * uint64(gcPercent(live)) / 100
		if want := live*livePercent/100 + spareHeap; garbage > want || garbage < want-live/100 {
			t.Errorf("%d live bytes allow %d of garbage; want about %d", live, garbage, want)
		}
	}
}
