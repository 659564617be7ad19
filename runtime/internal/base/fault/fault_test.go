package fault_test

import (
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

func TestRewordingChangesOnlyTheMessage(t *testing.T) {
	original := &fault.Error{Kind: fault.KindRateLimited, Code: "busy", Message: "100% busy", RetryAfter: time.Minute}
	for message, err := range map[string]error{
		"wait 1m0s":        original.WithMessage("wait %v", time.Minute),
		"a%.md: 100% busy": fault.Prefix("a%.md", original),
		"b.md: 100% busy":  fault.Prefix("b.md", fmt.Errorf("for the log only: %w", original)),
	} {
		want := fault.Error{Kind: fault.KindRateLimited, Code: "busy", Message: message, RetryAfter: time.Minute}
		if got, ok := errors.AsType[*fault.Error](err); !ok || *got != want {
			t.Errorf("got %#v, want %#v", err, want)
		}
	}
	if original.Message != "100% busy" {
		t.Errorf("the original became %q", original.Message)
	}
}

func TestPrefixLeavesOtherErrorsAlone(t *testing.T) {
	for _, err := range []error{nil, io.EOF} {
		if got := fault.Prefix("a.md", err); !errors.Is(got, err) {
			t.Errorf("%v became %v", err, got)
		}
	}
}
