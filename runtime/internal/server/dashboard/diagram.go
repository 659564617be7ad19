package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/graph"
)

// The measures of a workflow's picture, in pixels.
const (
	boxWidth, boxHeight = 148, 46
	laneWidth           = 40 // for an edge that passes a row
	gap, rowGap         = 16, 42
	margin              = 4
	maxLabel            = 18 // characters
)

// picture is a workflow drawn from the top down, with no edge through a box.
type picture struct {
	Width, Height int
	Boxes         []*box
	Arrows        []arrow
}

// A box is a node or, with no Node, where an edge passes a row.
type box struct {
	Node *graph.Node
	// Status is how far a run got here.
	Status workflow.Status
	X, Y   int // the middle of its top edge

	row   int
	above []*box
}

type arrow struct {
	Path, Label string
	X, Y        int // of the label
}

func (b *box) Title() string { return shorten(b.Node.ID) }

func (b *box) Detail() string {
	if b.Node.Calls() {
		return shorten(b.Node.Callee())
	}
	return string(b.Node.Type)
}

func shorten(label string) string {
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

// pull is the mean place of the boxes that lead here. Rows in that order have few crossings.
func (b *box) pull() (x int) {
	for _, from := range b.above {
		x += from.X
	}
	return x / max(len(b.above), 1)
}

// drawWorkflow draws a stored definition, and on it the way that a run has taken.
func drawWorkflow(content workflow.Content, run workflow.Run) (drawn picture, err error) {
	g, err := graph.Load(string(content.Definition))
	if err != nil {
		return drawn, err
	}
	boxes := map[string]*box{}
	for _, node := range g.Nodes {
		boxes[node.ID] = &box{Node: node}
		drawn.Boxes = append(drawn.Boxes, boxes[node.ID])
	}
	for _, step := range append(slices.Clip(run.Steps), workflow.Step{Node: run.Node, Status: run.Status}) {
		if reached := boxes[step.Node]; reached != nil {
			reached.Status = step.Status
		}
	}
	for range g.Nodes { // no path is longer than that
		for _, edge := range g.Edges {
			boxes[edge.To].row = max(boxes[edge.To].row, boxes[edge.From].row+1)
		}
	}

	rows := map[int][]*box{}
	for _, b := range drawn.Boxes {
		rows[b.row] = append(rows[b.row], b)
	}
	routes := make([][]*box, len(g.Edges))
	for i, edge := range g.Edges {
		from, to := boxes[edge.From], boxes[edge.To]
		for routes[i] = []*box{from}; from.row+1 < to.row; routes[i] = append(routes[i], from) {
			from = &box{row: from.row + 1, above: []*box{from}}
			rows[from.row] = append(rows[from.row], from)
		}
		routes[i], to.above = append(routes[i], to), append(to.above, from)
	}
	drawn.place(rows)
	for i, route := range routes {
		drawn.Arrows = append(drawn.Arrows, drawArrow(route, g.Edges[i].When))
	}
	return drawn, nil
}

// place puts each box under those that lead to it, as far as its neighbours allow.
func (p *picture) place(rows map[int][]*box) {
	var left, right int
	for number := range len(rows) {
		row := rows[number]
		slices.SortStableFunc(row, func(a, b *box) int { return cmp.Compare(a.pull(), b.pull()) })
		var pushed int
		for i, b := range row {
			b.X, b.Y = b.pull(), margin+number*(boxHeight+rowGap)
			if i > 0 {
				b.X = max(b.X, row[i-1].X+(row[i-1].width()+b.width())/2+gap)
			}
			pushed += b.X - b.pull()
		}
		for _, b := range row {
			b.X -= pushed / len(row)
			left, right = min(left, b.X-b.width()/2), max(right, b.X+b.width()/2)
		}
	}
	for _, row := range rows {
		for _, b := range row {
			b.X += margin - left
		}
	}
	p.Width, p.Height = right-left+2*margin, len(rows)*(boxHeight+rowGap)-rowGap+2*margin
}

func drawArrow(route []*box, label string) arrow {
	const head = 6 // the room for the arrow's head
	var path strings.Builder
	from, next := route[0], route[1]
	x := from.X + (next.X-from.X)/8 // so that two branches part at once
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
