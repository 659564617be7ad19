package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type exit struct {
	from *Node
	when string
}

// checkEdges finds edges that lead nowhere, and nodes without exactly one edge
// for each way out.
func (c *checker) checkEdges() {
	taken := map[exit]string{}
	for _, edge := range c.Edges {
		from, to := c.endpoint(edge, "from", edge.From), c.endpoint(edge, "to", edge.To)
		if to != nil && to.Type == Start {
			c.add(edge.place+".to", "an edge leads to the start node", "remove it; a workflow cannot loop")
		} else if from != nil && to != nil {
			c.leaving[from], c.before[to] = append(c.leaving[from], edge), append(c.before[to], from)
		}
		if from == nil {
			continue
		}
		described, known := from.Type.describe()
		way := exit{from, from.branch(edge)}
		switch {
		case !known:
		case from.Type == End:
			c.add(edge.place+".from", fmt.Sprintf("an edge leaves the end node %q", from.ID), "remove it")
		case len(described.Branches) == 0 && way.when != "":
			c.add(edge.place+".when", fmt.Sprintf("the %s node %q has no branches", from.Type, from.ID), "remove when, or branch with a condition node")
			taken[exit{from, ""}] = edge.place
		case len(described.Branches) > 0 && !slices.Contains(described.Branches, way.when):
			c.add(edge.place+".when", fmt.Sprintf("%q is not a branch of %q", way.when, from.ID), "use "+strings.Join(described.Branches, " or "))
		case taken[way] != "":
			c.add(edge.place, fmt.Sprintf("%s already leaves %q this way", taken[way], from.ID), "a run follows one path: chain the nodes, or branch with a condition node")
		default:
			taken[way] = edge.place
		}
	}
	for _, node := range c.Nodes {
		for _, when := range node.Type.neededBranches() {
			if taken[exit{node, when}] != "" || c.byID[node.ID] != node {
				continue
			}
			if when == "" {
				c.addAt(node, "", "no edge leaves it", "add one, to an end node if nothing follows")
			} else {
				c.addAt(node, "", "no edge leaves it when "+when, fmt.Sprintf("add {from: %s, to: ..., when: %s}", node.ID, when))
			}
		}
	}
}

func (t Type) neededBranches() []string {
	switch described, known := t.describe(); {
	case !known, t == End:
		return nil
	case t == Approval:
		return []string{Approved}
	case len(described.Branches) > 0:
		return described.Branches
	default:
		return []string{""}
	}
}

func (c *checker) endpoint(edge Edge, field, id string) *Node {
	node := c.byID[id]
	if node == nil {
		c.add(join(edge.place, field), fmt.Sprintf("there is no node %q", id), choose(id, c.ids()))
	}
	return node
}

func (c *checker) ids() []string { return slices.Sorted(maps.Keys(c.byID)) }

// checkPaths finds cycles, and nodes that no run reaches.
func (c *checker) checkPaths() {
	start := c.Start()
	if start == nil {
		c.add("nodes", "there is no start node", "add {id: start, type: start} and an edge from it")
	}
	if !slices.ContainsFunc(c.Nodes, func(n *Node) bool { return n.Type == End }) {
		c.add("nodes", "there is no end node", "add {id: end, type: end} and an edge to it")
	}
	for _, node := range c.Nodes {
		switch {
		case start == nil || node == start || c.byID[node.ID] != node:
		case node.Type == Start:
			c.addAt(node, "type", "it is a second start node", "keep only one")
		case len(c.before[node]) == 0: // what follows it, or a cycle, is not named again
			c.addAt(node, "", "no edge leads to it", "add one, or remove the node")
		}
	}
	done := map[*Node]bool{}
	for _, node := range append([]*Node{start}, c.Nodes...) {
		c.findCycles(node, nil, done)
	}
}

// findCycles names each edge that leads back to a node on the path to it.
func (c *checker) findCycles(node *Node, path []string, done map[*Node]bool) {
	if node == nil || done[node] {
		return
	}
	done[node], path = true, append(path, node.ID)
	for _, edge := range c.leaving[node] {
		if at := slices.Index(path, edge.To); at >= 0 {
			c.add(edge.place, "it closes a cycle: "+strings.Join(path[at:], " -> ")+" -> "+edge.To, "lead it to a later node; a workflow cannot loop")
		}
		c.findCycles(c.byID[edge.To], path, done)
	}
}

// precedes reports whether some path leads from earlier to node.
func (c *checker) precedes(earlier, node *Node, seen map[*Node]bool) bool {
	if seen[node] {
		return false
	}
	seen[node] = true
	return slices.ContainsFunc(c.before[node], func(n *Node) bool { return n == earlier || c.precedes(earlier, n, seen) })
}
