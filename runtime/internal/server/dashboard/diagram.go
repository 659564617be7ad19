package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// The dimensions of a workflow's diagram, in pixels.
const (
	boxWidth, boxHeight = 148, 46
	laneWidth           = 40 // for an edge that crosses a row
	gap, rowGap         = 16, 42
	margin              = 4
	maxLabel            = 18 // characters
)

// diagram is a workflow laid out from top to bottom, so that no edge passes through a box.
type diagram struct {
	Width, Height int
	Boxes         []*box
	Arrows        []arrow
}

// A box is a node of the workflow. If Node is nil, it reserves space for an edge that crosses the row.
type box struct {
	Node *graph.Node
	// Status is the run's status at this node, or empty if the run has not reached it.
	Status workflow.Status
	X, Y   int // the middle of its top edge

	row     int
	parents []*box
}

type arrow struct {
	Path, Label string
	X, Y        int // of the label
}

func (b *box) Title() string { return truncateLabel(b.Node.ID) }

func (b *box) Detail() string {
	if b.Node.IsCall() {
		return truncateLabel(b.Node.Callee())
	}
	return string(b.Node.Type)
}

func truncateLabel(label string) string {
	if runes := []rune(label); len(runes) > maxLabel {
		return string(runes[:maxLabel-1]) + "…"
	}
	return label
}

func (b *box) width() int {
	if b.Node == nil {
		return laneWidth
	}
	return boxWidth
}

// parentsX returns the mean X of the box's parents. Sorting a row by it reduces edge crossings.
func (b *box) parentsX() (x int) {
	for _, from := range b.parents {
		x += from.X
	}
	return x / max(len(b.parents), 1)
}

// drawWorkflow lays out a stored definition, and marks the nodes that run has reached.
func drawWorkflow(content workflow.Content, run workflow.Run) (d diagram, err error) {
	g, err := graph.Load(string(content.Definition))
	if err != nil {
		return d, err
	}
	boxes := map[string]*box{}
	for _, node := range g.Nodes {
		boxes[node.ID] = &box{Node: node}
		d.Boxes = append(d.Boxes, boxes[node.ID])
	}
	for _, step := range append(slices.Clip(run.Steps), workflow.Step{Node: run.Node, Status: run.Status}) {
		if reached := boxes[step.Node]; reached != nil {
			reached.Status = step.Status
		}
	}
	for range g.Nodes { // enough passes to move each node below all of its parents
		for _, edge := range g.Edges {
			boxes[edge.To].row = max(boxes[edge.To].row, boxes[edge.From].row+1)
		}
	}

	rows := map[int][]*box{}
	for _, b := range d.Boxes {
		rows[b.row] = append(rows[b.row], b)
	}
	routes := make([][]*box, len(g.Edges))
	for i, edge := range g.Edges {
		from, to := boxes[edge.From], boxes[edge.To]
		for routes[i] = []*box{from}; from.row+1 < to.row; routes[i] = append(routes[i], from) {
			from = &box{row: from.row + 1, parents: []*box{from}}
			rows[from.row] = append(rows[from.row], from)
		}
		routes[i], to.parents = append(routes[i], to), append(to.parents, from)
	}
	d.layOut(rows)
	for i, route := range routes {
		d.Arrows = append(d.Arrows, drawArrow(route, g.Edges[i].When))
	}
	return d, nil
}

// layOut positions each box below its parents, as closely as the other boxes in its row allow.
func (d *diagram) layOut(rows map[int][]*box) {
	var left, right int
	for n := range len(rows) {
		row := rows[n]
		slices.SortStableFunc(row, func(a, b *box) int { return cmp.Compare(a.parentsX(), b.parentsX()) })
		var shift int
		for i, b := range row {
			b.X, b.Y = b.parentsX(), margin+n*(boxHeight+rowGap)
			if i > 0 {
				b.X = max(b.X, row[i-1].X+(row[i-1].width()+b.width())/2+gap)
			}
			shift += b.X - b.parentsX()
		}
		for _, b := range row {
			b.X -= shift / len(row)
			left, right = min(left, b.X-b.width()/2), max(right, b.X+b.width()/2)
		}
	}
	for _, row := range rows {
		for _, b := range row {
			b.X += margin - left
		}
	}
	d.Width, d.Height = right-left+2*margin, len(rows)*(boxHeight+rowGap)-rowGap+2*margin
}

func drawArrow(route []*box, label string) arrow {
	const head = 6 // the length of the arrowhead
	var path strings.Builder
	from, next := route[0], route[1]
	x := from.X + (next.X-from.X)/8 // offset, so that two edges from one box do not overlap
	fmt.Fprintf(&path, "M%d %d", x, from.Y+boxHeight)
	for _, b := range route[1:] {
		middle := b.Y - rowGap/2
		fmt.Fprintf(&path, "C%d %d %d %d %d %d", x, middle, b.X, middle-head, b.X, b.Y-head)
		if x = b.X; b.Node == nil {
			fmt.Fprintf(&path, "V%d", b.Y+boxHeight)
		}
	}
	return arrow{Path: path.String(), Label: label, X: (from.X + 2*next.X) / 3, Y: next.Y - rowGap/2}
}
