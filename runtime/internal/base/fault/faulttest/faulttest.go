// Package faulttest has test assertions for faults.
package faulttest

import (
	"errors"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// WantKind fails the test unless err is a fault of this kind whose message contains words.
func WantKind(tb testing.TB, err error, kind fault.Kind, words string) {
	tb.Helper()
	if !fault.Is(err, kind) || !strings.Contains(err.Error(), words) {
		tb.Errorf("got the error %.300v, want one of kind %d that says %q", err, kind, words)
	}
}

// WantCode fails the test unless err is a fault with this code whose message contains words.
func WantCode(tb testing.TB, err error, code, words string) {
	tb.Helper()
	if got, ok := errors.AsType[*fault.Error](err); !ok || got.Code != code || !strings.Contains(got.Message, words) {
		tb.Errorf("got %#v (%v), want %s with %q", got, err, code, words)
	}
}
