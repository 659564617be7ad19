package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

type nodeBranch struct {
	from *Node
	when string
}

// checkEdges reports edges with a bad endpoint or branch, and branches that have no edge or more than one.
func (c *checker) checkEdges() {
	edgeByBranch := map[nodeBranch]string{}
	for _, edge := range c.Edges {
		from, to := c.endpoint(edge, "from", edge.From), c.endpoint(edge, "to", edge.To)
		if to != nil && to.Type == Start {
			c.add(edge.place+".to", "an edge leads to the start node", "remove it; a workflow cannot loop")
		} else if from != nil && to != nil {
			c.outgoing[from], c.predecessors[to] = append(c.outgoing[from], edge), append(c.predecessors[to], from)
		}
		if from == nil {
			continue
		}
		spec, known := from.Type.spec()
		branch := nodeBranch{from, from.branch(edge)}
		switch {
		case !known:
		case from.Type == End:
			c.add(edge.place+".from", fmt.Sprintf("an edge leaves the end node %q", from.ID), "remove it")
		case len(spec.Branches) == 0 && branch.when != "":
			c.add(edge.place+".when", fmt.Sprintf("the %s node %q has no branches", from.Type, from.ID), "remove when, or branch with a condition node")
			edgeByBranch[nodeBranch{from, ""}] = edge.place
		case len(spec.Branches) > 0 && !slices.Contains(spec.Branches, branch.when):
			c.add(edge.place+".when", fmt.Sprintf("%q is not a branch of %q", branch.when, from.ID), "use "+strings.Join(spec.Branches, " or "))
		case edgeByBranch[branch] != "":
			c.add(edge.place, fmt.Sprintf("%s already leaves %q this way", edgeByBranch[branch], from.ID), "a run follows one path: chain the nodes, or branch with a condition node")
		default:
			edgeByBranch[branch] = edge.place
		}
	}
	for _, node := range c.Nodes {
		for _, when := range node.Type.requiredBranches() {
			if edgeByBranch[nodeBranch{node, when}] != "" || c.byID[node.ID] != node {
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

func (t Type) requiredBranches() []string {
	switch spec, known := t.spec(); {
	case !known, t == End:
		return nil
	case t == Approval:
		return []string{Approved}
	case len(spec.Branches) > 0:
		return spec.Branches
	default:
		return []string{""}
	}
}

func (c *checker) endpoint(edge Edge, field, id string) *Node {
	node := c.byID[id]
	if node == nil {
		c.add(joinPlace(edge.place, field), fmt.Sprintf("there is no node %q", id), suggest(id, c.nodeIDs()))
	}
	return node
}

func (c *checker) nodeIDs() []string { return slices.Sorted(maps.Keys(c.byID)) }

// checkPaths reports a missing start or end node, unreachable nodes, and cycles.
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
		case len(c.predecessors[node]) == 0: // report only the first node of an unreachable chain
			c.addAt(node, "", "no edge leads to it", "add one, or remove the node")
		}
	}
	visited := map[*Node]bool{}
	for _, node := range append([]*Node{start}, c.Nodes...) {
		c.findCycles(node, nil, visited)
	}
}

// findCycles searches depth first, and reports each edge that leads back to a node on the current path.
func (c *checker) findCycles(node *Node, path []string, visited map[*Node]bool) {
	if node == nil || visited[node] {
		return
	}
	visited[node], path = true, append(path, node.ID)
	for _, edge := range c.outgoing[node] {
		if at := slices.Index(path, edge.To); at >= 0 {
			c.add(edge.place, "it closes a cycle: "+strings.Join(path[at:], " -> ")+" -> "+edge.To, "lead it to a later node; a workflow cannot loop")
		}
		c.findCycles(c.byID[edge.To], path, visited)
	}
}

// precedes reports whether some path leads from earlier to node.
func (c *checker) precedes(earlier, node *Node, seen map[*Node]bool) bool {
	if seen[node] {
		return false
	}
	seen[node] = true
	return slices.ContainsFunc(c.predecessors[node], func(n *Node) bool { return n == earlier || c.precedes(earlier, n, seen) })
}
