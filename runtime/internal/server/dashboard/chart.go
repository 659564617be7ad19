package dashboard

import (
	"fmt"
	"math"

	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
)

// A fraction is a part of an SVG's width or height. It prints as a percentage, to fit any screen.
type fraction float64

func (f fraction) String() string { return fmt.Sprintf("%.2f%%", 100*float64(f)) }

// chart has one column per time step: bars for the calls, and a point on the latency line.
type chart struct {
	Total   trace.Count
	Columns []column
	Width   fraction // of a bar

	// MaxCalls and MaxLatency are the values at the top of the y axes.
	MaxCalls   int64
	MaxLatency trace.Duration
}

type column struct {
	trace.Count

	Left, Middle fraction
	// Bars all start at the bottom and overlap, so the tallest comes first.
	Bars []bar
	// LatencyY is measured from the top. Previous is the column to the left, if it has a latency.
	LatencyY fraction
	Previous *column
}

type bar struct {
	Class       string
	Top, Height fraction
}

func drawChart(activity trace.Activity) chart {
	const barWidth, minHeight = 0.76, 0.02
	steps := fraction(len(activity.Steps))
	c := chart{Total: activity.Total, Width: barWidth / steps, Columns: make([]column, len(activity.Steps))}
	for _, step := range activity.Steps {
		c.MaxCalls, c.MaxLatency = max(c.MaxCalls, step.Calls), max(c.MaxLatency, step.Typical)
	}
	c.MaxCalls, c.MaxLatency = int64(math.Ceil(roundUp(float64(c.MaxCalls)))), trace.Duration(roundUp(float64(c.MaxLatency)))
	for i, step := range activity.Steps {
		col := column{Count: step, Middle: (fraction(i) + 0.5) / steps, LatencyY: 1 - fraction(step.Typical/c.MaxLatency)}
		col.Left = col.Middle - c.Width/2
		add := func(class string, count, stacked int64) {
			if height := max(fraction(stacked)/fraction(c.MaxCalls), minHeight); count > 0 {
				col.Bars = append(col.Bars, bar{class, 1 - height, height})
			}
		}
		add("", step.Calls, step.Calls)
		add("warn", step.Refusals, step.Refusals+step.Errors)
		add("bad", step.Errors, step.Errors)
		if i > 0 && c.Columns[i-1].Typical > 0 {
			col.Previous = &c.Columns[i-1]
		}
		c.Columns[i] = col
	}
	return c
}

// roundUp rounds value up to one significant digit. It never returns zero.
func roundUp(value float64) float64 {
	if value <= 0 {
		return 1
	}
	unit := math.Pow(10, math.Floor(math.Log10(value)))
	return math.Ceil(value/unit) * unit
}

// A spanBar is a span's position on its trace's timeline.
type spanBar struct {
	trace.Span

	Left, Width fraction
}

func drawTimeline(detail trace.Detail) (bars []spanBar) {
	const minWidth = 0.006
	offset := func(span trace.Span) trace.Duration { return trace.Duration(max(span.StartedAt-detail.StartedAt, 0)) }
	total := max(detail.Duration, 0.001)
	for _, span := range detail.Spans {
		total = max(total, offset(span)+span.Duration)
	}
	for _, span := range detail.Spans {
		width := max(fraction(span.Duration/total), minWidth)
		bars = append(bars, spanBar{span, min(fraction(offset(span)/total), 1-width), width})
	}
	return bars
}
