// Package faulttest checks what an error tells its caller.
package faulttest

import (
	"errors"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// WantKind wants a fault of this kind that says these words.
func WantKind(tb testing.TB, err error, kind fault.Kind, words string) {
	tb.Helper()
	if !fault.Is(err, kind) || !strings.Contains(err.Error(), words) {
		tb.Errorf("got the error %.300v, want one of kind %d that says %q", err, kind, words)
	}
}

// WantCode wants a fault with this code whose message says these words.
func WantCode(tb testing.TB, err error, code, words string) {
	tb.Helper()
	if got, ok := errors.AsType[*fault.Error](err); !ok || got.Code != code || !strings.Contains(got.Message, words) {
		tb.Errorf("got %#v (%v), want %s with %q", got, err, code, words)
	}
}
