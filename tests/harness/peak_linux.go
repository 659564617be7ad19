package harness

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// maxRequestMegabytes is the most that one request may add to the runtime's memory.
const maxRequestMegabytes = 150

// WantCheap fails the test if send raises the runtime's peak memory by over maxRequestMegabytes.
func (in *Instance) WantCheap(tb testing.TB, send func()) {
	tb.Helper()
	if WithRaceDetector() { // the race detector multiplies memory use
		send()
		return
	}
	procDir := fmt.Sprintf("/proc/%d/", in.Runtimes[0].PID())
	peakMegabytes := func() int {
		_, line, _ := strings.Cut(string(assert.Must(os.ReadFile(procDir+"status"))), "VmHWM:")
		var kibibytes int
		assert.NoError(tb, assert.ErrorOf(fmt.Sscan(line, &kibibytes)))
		return kibibytes << 10 / 1e6
	}
	const resetPeak = "5"
	assert.NoError(tb, os.WriteFile(procDir+"clear_refs", []byte(resetPeak), 0))
	before := peakMegabytes()
	defer func() { // runs even if a check in send stops the test
		tb.Helper()
		added := peakMegabytes() - before
		tb.Logf("it added %d MB to %d MB", added, before)
		if added > maxRequestMegabytes {
			tb.Errorf("that is more than %d MB", maxRequestMegabytes)
		}
	}()
	send()
}
