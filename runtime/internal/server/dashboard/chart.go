package dashboard

import (
	"fmt"
	"math"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// A share is a part of a picture's width or height. With no fixed size, a picture fits any screen.
type share float64

func (s share) String() string { return fmt.Sprintf("%.2f%%", 100*float64(s)) }

// chart is a bar for each step's calls, and a line through their latencies.
type chart struct {
	Total   trace.Count
	Columns []column
	Width   share // of a bar

	// TopCalls and TopLatency are the values at the top edge.
	TopCalls   int64
	TopLatency trace.Duration
}

type column struct {
	trace.Count

	Left, Middle share
	// Bars lie over one another, the tallest first.
	Bars []bar
	// Point is the latency, measured from the top. From is the column before, if that has one too.
	Point share
	From  *column
}

type bar struct {
	Class       string
	Top, Height share
}

func drawChart(activity trace.Activity) chart {
	const filled, leastVisible = 0.76, 0.02
	steps := share(len(activity.Steps))
	c := chart{Total: activity.Total, Width: filled / steps, Columns: make([]column, len(activity.Steps))}
	for _, step := range activity.Steps {
		c.TopCalls, c.TopLatency = max(c.TopCalls, step.Calls), max(c.TopLatency, step.Typical)
	}
	c.TopCalls, c.TopLatency = int64(math.Ceil(roundUp(float64(c.TopCalls)))), trace.Duration(roundUp(float64(c.TopLatency)))
	for i, step := range activity.Steps {
		drawn := column{Count: step, Middle: (share(i) + 0.5) / steps, Point: 1 - share(step.Typical/c.TopLatency)}
		drawn.Left = drawn.Middle - c.Width/2
		add := func(class string, own, stacked int64) {
			if height := max(share(stacked)/share(c.TopCalls), leastVisible); own > 0 {
				drawn.Bars = append(drawn.Bars, bar{class, 1 - height, height})
			}
		}
		add("", step.Calls, step.Calls)
		add("warn", step.Refusals, step.Refusals+step.Errors)
		add("bad", step.Errors, step.Errors)
		if i > 0 && c.Columns[i-1].Typical > 0 {
			drawn.From = &c.Columns[i-1]
		}
		c.Columns[i] = drawn
	}
	return c
}

// roundUp is the next number of one significant digit, and never zero.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	return math.Ceil(value/unit) * unit
}

// A spanBar is a span's place in the time that its trace took.
type spanBar struct {
	trace.Span

	Left, Width share
}

func drawTimeline(found trace.Detail) (bars []spanBar) {
	const leastVisible = 0.006
	offset := func(span trace.Span) trace.Duration { return trace.Duration(max(span.StartedAt-found.StartedAt, 0)) }
	whole := max(found.Duration, 0.001)
	for _, span := range found.Spans {
		whole = max(whole, offset(span)+span.Duration)
	}
	for _, span := range found.Spans {
		width := max(share(span.Duration/whole), leastVisible)
		bars = append(bars, spanBar{span, min(share(offset(span)/whole), 1-width), width})
	}
	return bars
}
