// Package costs sends the built runtime the costliest requests within its limits, and reads what they cost from /proc.
package costs

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

// maxMegabytes is the most that one request may add to the runtime's memory.
const maxMegabytes = 150

func start(t *testing.T) *harness.Instance {
	t.Helper()
	return harness.Start(t, harness.Options{Layout: harness.Serve})
}

func procFile(in *harness.Instance, name string) string {
	return fmt.Sprintf("/proc/%d/%s", in.Runtimes[0].PID(), name)
}

func peakMegabytes(t *testing.T, in *harness.Instance) int {
	t.Helper()
	_, line, _ := strings.Cut(string(assert.Must(os.ReadFile(procFile(in, "status")))), "VmHWM:")
	var kibibytes int
	assert.NoError(t, assert.ErrorOf(fmt.Sscan(line, &kibibytes)))
	return kibibytes << 10 / 1e6
}

// wantCheap fails if send raises the runtime's resident memory by more than one request may.
func wantCheap(t *testing.T, in *harness.Instance, send func()) {
	t.Helper()
	const resetPeak = "5"
	assert.NoError(t, os.WriteFile(procFile(in, "clear_refs"), []byte(resetPeak), 0))
	before := peakMegabytes(t, in)
	defer func() { // also if a check in send ends the test
		added := peakMegabytes(t, in) - before
		t.Logf("it added %d MB to %d MB", added, before)
		if added > maxMegabytes {
			t.Errorf("that is more than %d MB", maxMegabytes)
		}
	}()
	send()
}

// fill repeats a piece for as long as the whole stays within size bytes.
func fill(piece string, size int) string { return strings.Repeat(piece, size/len(piece)) }
