package graph

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// Load reads the JSON of a graph that was valid when it was stored.
func Load(stored string) (*Graph, error) {
	g, problems := parse(jsontext.Value(stored))
	return g, problems.Err()
}

// parse goes on past a problem, so that one answer can name them all. It gives
// no graph if there is nothing further to check.
func parse(compact jsontext.Value) (*Graph, Problems) {
	var problems Problems
	g := &Graph{JSON: compact}
	var nodes, edges []jsontext.Value
	top, ok := problems.object("definition", compact)
	if !ok {
		return nil, problems
	}
	problems.decode("", "", top, map[string]any{
		"name": &g.Name, "description": &g.Description, "input": &g.input, "nodes": &nodes, "edges": &edges,
	})
	switch {
	case len(nodes) == 0:
		problems.add("nodes", "there are no nodes", "give a list with at least a start node and an end node")
		return nil, problems
	case len(nodes) > MaxNodes:
		problems.add("nodes", fmt.Sprintf("there are %d nodes, and the limit is %d", len(nodes), MaxNodes), "split the workflow")
		return nil, problems
	case len(edges) > 2*MaxNodes:
		problems.add("edges", fmt.Sprintf("there are %d edges, and the limit is %d", len(edges), 2*MaxNodes), "give each node at most two")
		return nil, problems
	}
	for i, written := range nodes {
		place := fmt.Sprintf("nodes[%d]", i)
		if fields, ok := problems.object(place, written); ok {
			g.Nodes = append(g.Nodes, problems.node(place, fields))
		}
	}
	for i, written := range edges {
		edge := Edge{place: fmt.Sprintf("edges[%d]", i)}
		if fields, ok := problems.object(edge.place, written); ok {
			var when jsontext.Value // true and "true" are the same
			problems.decode("", edge.place, fields, map[string]any{"from": &edge.From, "to": &edge.To, "when": &when})
			edge.When = expression.Text(when)
			g.Edges = append(g.Edges, edge)
		}
	}
	return g, problems
}

type object map[string]jsontext.Value

// object drops null fields, which is how YAML reads a key with nothing after it.
func (list *Problems) object(place string, written jsontext.Value) (fields object, ok bool) {
	if written.Kind() != '{' || json.Unmarshal(written, &fields) != nil {
		list.add(place, "it is not an object", "write it as fields with values")
		return nil, false
	}
	maps.DeleteFunc(fields, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	return fields, true
}

func (list *Problems) decode(nodeID, place string, fields object, into map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if list.full() {
			return
		}
		target, known := into[name]
		if !known {
			list.addIn(nodeID, join(place, name), "there is no such field", choose(name, slices.Sorted(maps.Keys(into))))
		} else if err := text.UnmarshalJSON(fields[name], target); err != nil {
			list.addIn(nodeID, join(place, name), strings.Replace(err.Error(), "the JSON value", "it", 1), "change the value")
		}
	}
}

func (list *Problems) node(place string, fields object) *Node {
	node := &Node{
		ID: expression.Text(fields["id"]), Type: Type(expression.Text(fields["type"])),
		Retries: 2, TimeoutSec: 60, ExpiresHours: 7 * 24, place: place,
	}
	described, known := node.Type.describe()
	if !known {
		list.addAt(node, "type", fmt.Sprintf("%q is not a type of node", node.Type), choose(string(node.Type), typeNames()))
		return node
	}
	if node.Type == Agent {
		node.TimeoutSec = 300
	}
	into := map[string]any{"id": &node.ID, "type": &node.Type, "description": new(string)}
	for _, field := range described.Fields {
		into[field.Name] = field.in(node)
		if field.Required && fields[field.Name] == nil {
			list.addAt(node, field.Name, "it is missing", "add it. "+field.Description)
		}
	}
	list.decode(node.ID, place, fields, into)
	if node.Type == Tool && node.Template == nil {
		node.Template = jsontext.Value("{}")
	}
	if node.Type == Approval {
		list.deciders(node)
	}
	return node
}

// maxApprovers bounds what each waiting run stores, and each list of runs shows.
const maxApprovers = 100

func (list *Problems) deciders(node *Node) {
	deciders := &node.Deciders
	if deciders.Role == "" && len(deciders.Approvers) == 0 {
		deciders.Role = access.Admin
	}
	if deciders.Role != "" && !deciders.Role.AtLeast(access.Member) {
		list.addAt(node, "role", fmt.Sprintf("%q is not a role that can decide", deciders.Role), "use member, admin or owner")
	}
	if len(deciders.Approvers) > maxApprovers {
		list.addAt(node, "approvers", fmt.Sprintf("there are more than %d approvers", maxApprovers), "name fewer, or give a role")
		return
	}
	for i, typed := range deciders.Approvers {
		userID, err := access.ParseUserID(typed)
		if err == nil && (userID == "" || strings.Contains(userID, "${")) {
			err = errors.New("an approver cannot be blank or computed")
		}
		if err != nil {
			list.addAt(node, fmt.Sprintf("approvers[%d]", i), err.Error(), "write a member's user id")
		}
		deciders.Approvers[i] = userID
	}
}
