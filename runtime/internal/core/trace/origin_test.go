package trace_test

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

func FuzzParseParent(f *testing.F) {
	const ids = "-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-"
	for value, want := range map[string]trace.Parent{
		"00" + ids + "01":       "00" + ids + "01",
		"07" + ids + "00-later": "00" + ids + "00",
		"00" + ids + "01-more":  "",
		"07" + ids + "01more":   "",
		"ff" + ids + "01":       "",
		"00" + ids + "0A":       "",
		"00" + ids + "0":        "",
		"00-00000000000000000000000000000000-b7ad6b7169203331-01": "",
		"00-0af7651916cd43dd8448eb211c80319c-0000000000000000-01": "",
	} {
		if got := trace.ParseParent(value); got != want {
			f.Errorf("%q is read as %q, want %q", value, got, want)
		}
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		parent := trace.ParseParent(value)
		if traceID, spanID := parent.IDs(); parent != "" && (len(traceID) != 16 || len(spanID) != 8 || trace.ParseParent(string(parent)) != parent) {
			t.Errorf("%q is read as %q", value, parent)
		}
	})
}
