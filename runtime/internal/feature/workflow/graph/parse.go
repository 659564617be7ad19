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

// Load parses the JSON of a stored graph, which Check accepted before it was stored.
func Load(stored string) (*Graph, error) {
	g, problems := parse(jsontext.Value(stored))
	return g, problems.Err()
}

// parse builds a graph from JSON. It continues after a problem, so that the author sees all
// problems at once. It returns a nil graph if the definition is too broken to check further.
func parse(compact jsontext.Value) (*Graph, Problems) {
	var problems Problems
	g := &Graph{JSON: compact}
	var nodes, edges []jsontext.Value
	top, ok := problems.parseObject("definition", compact)
	if !ok {
		return nil, problems
	}
	problems.decodeFields("", "", top, map[string]any{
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
	for i, raw := range nodes {
		place := fmt.Sprintf("nodes[%d]", i)
		if fields, ok := problems.parseObject(place, raw); ok {
			g.Nodes = append(g.Nodes, problems.parseNode(place, fields))
		}
	}
	for i, raw := range edges {
		edge := Edge{place: fmt.Sprintf("edges[%d]", i)}
		if fields, ok := problems.parseObject(edge.place, raw); ok {
			var when jsontext.Value // true and "true" are the same
			problems.decodeFields("", edge.place, fields, map[string]any{"from": &edge.From, "to": &edge.To, "when": &when})
			edge.When = expression.Text(when)
			g.Edges = append(g.Edges, edge)
		}
	}
	return g, problems
}

type object map[string]jsontext.Value

// parseObject decodes a JSON object. It drops null fields, because a YAML key with no value reads as null.
func (list *Problems) parseObject(place string, raw jsontext.Value) (fields object, ok bool) {
	if raw.Kind() != '{' || json.Unmarshal(raw, &fields) != nil {
		list.add(place, "it is not an object", "write it as fields with values")
		return nil, false
	}
	maps.DeleteFunc(fields, func(_ string, value jsontext.Value) bool { return value.Kind() == 'n' })
	return fields, true
}

func (list *Problems) decodeFields(nodeID, place string, fields object, targets map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if list.isFull() {
			return
		}
		target, known := targets[name]
		if !known {
			list.addWithID(nodeID, joinPlace(place, name), "there is no such field", suggest(name, slices.Sorted(maps.Keys(targets))))
		} else if err := text.UnmarshalJSON(fields[name], target); err != nil {
			list.addWithID(nodeID, joinPlace(place, name), strings.Replace(err.Error(), "the JSON value", "it", 1), "change the value")
		}
	}
}

func (list *Problems) parseNode(place string, fields object) *Node {
	node := &Node{
		ID: expression.Text(fields["id"]), Type: Type(expression.Text(fields["type"])),
		Retries: 2, TimeoutSec: 60, ExpiresHours: 7 * 24, place: place,
	}
	spec, known := node.Type.spec()
	if !known {
		list.addAt(node, "type", fmt.Sprintf("%q is not a type of node", node.Type), suggest(string(node.Type), typeNames()))
		return node
	}
	if node.Type == Agent {
		node.TimeoutSec = 300
	}
	targets := map[string]any{"id": &node.ID, "type": &node.Type, "description": new(string)}
	for _, field := range spec.Fields {
		targets[field.Name] = field.target(node)
		if field.Required && fields[field.Name] == nil {
			list.addAt(node, field.Name, "it is missing", "add it. "+field.Description)
		}
	}
	list.decodeFields(node.ID, place, fields, targets)
	if node.Type == Tool && node.Template == nil {
		node.Template = jsontext.Value("{}")
	}
	if node.Type == Approval {
		list.normalizeDeciders(node)
	}
	return node
}

// maxApprovers limits the list that each waiting run stores, and that run listings return.
const maxApprovers = 100

func (list *Problems) normalizeDeciders(node *Node) {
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
	for i, approver := range deciders.Approvers {
		userID, err := access.ParseUserID(approver)
		if err == nil && (userID == "" || strings.Contains(userID, "${")) {
			err = errors.New("an approver cannot be blank or computed")
		}
		if err != nil {
			list.addAt(node, fmt.Sprintf("approvers[%d]", i), err.Error(), "write a member's user id")
		}
		deciders.Approvers[i] = userID
	}
}
