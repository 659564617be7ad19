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

// formatNumber formats a count with thousands separators.
func formatNumber(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func formatSize(n int64) string {
	switch {
	case n < 1<<10:
		return fmt.Sprintf("%d B", n)
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	default:
		return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
	}
}

func formatDuration(ms trace.Duration) string {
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

// humanize turns a code such as waiting_approval into words.
func humanize(code string) string { return strings.ReplaceAll(code, "_", " ") }

// indentJSON pretty-prints value, unless deep nesting would make the result many times longer.
func indentJSON(value jsontext.Value) string {
	budget := 1<<10 + 4*len(value)
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(value)); budget >= 0; budget -= decoder.StackDepth() {
		if _, err := decoder.ReadToken(); err != nil {
			break
		}
	}
	indented := value.Clone()
	if budget < 0 || indented.Indent(jsontext.WithIndent("  ")) != nil {
		return string(value)
	}
	return string(indented)
}
