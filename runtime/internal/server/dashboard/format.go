package dashboard

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// number groups the digits of a count in threes.
func number(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func size(n int64) string {
	switch {
	case n < 1<<10:
		return fmt.Sprintf("%d B", n)
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
}

func duration(ms trace.Duration) string {
	switch {
	case ms < 1:
		return fmt.Sprintf("%.2g ms", ms)
	case ms < 999.5:
		return fmt.Sprintf("%.3g ms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.3g s", ms/1000)
	default:
		return (time.Duration(ms) * time.Millisecond).Round(time.Second).String()
	}
}

// words spells out a code such as waiting_approval.
func words(code string) string { return strings.ReplaceAll(code, "_", " ") }

// indent lays JSON out for people. It leaves a value as it is if deep nesting
// would make it many times longer.
func indent(value jsontext.Value) string {
	room := 1<<10 + 4*len(value)
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value)); room >= 0; room -= decoder.StackDepth() {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
	}
	indented := value.Clone()
	if room < 0 || indented.Indent(jsontext.WithIndent("  ")) != nil {
		return string(value)
	}
	return string(indented)
}
