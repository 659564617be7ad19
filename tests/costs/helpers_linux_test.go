// Package costs sends the built runtime the costliest requests within its limits, and reads what they cost from /proc.
package costs

import (
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

type object = harness.Object

func start(t *testing.T) *harness.Instance {
	t.Helper()
	return harness.Start(t, harness.Options{Layout: harness.Serve})
}

// fill repeats a piece for as long as the whole stays within size bytes.
func fill(piece string, size int) string { return strings.Repeat(piece, size/len(piece)) }
