package bench

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/dewee-mcp/dewee/tests/harness"
)

const graphNodes = 100

// validateScenario times the workflow tool's validate action through the gateway,
// on graphs that share no expression.
func validateScenario(tb testing.TB, results targets) {
	notes := writeFolder(tb, newCorpus(1).documents)
	stacks := []*stack{startDewee(tb, true, notes, 1), startDewee(tb, false, notes, 1)}
	requests := make([]request, 1000)
	for i := range requests {
		definition, err := json.MarshalIndent(largestGraph(i), "", "  ")
		if err != nil {
			tb.Fatal(err)
		}
		requests[i] = toolCall("workflow", harness.Object{"action": "validate", "definition": string(definition)}, `"valid":true`)
	}
	w := workload{title: fmt.Sprintf("Validating %d nodes, one connection", graphNodes), connections: 1, keys: 1, requests: requests}
	got := compare(tb, w, stacks...)
	for _, dewee := range stacks {
		results.atMost(w.title+": median", dewee.name, got[dewee].p50, 20, "%.1f ms")
		dewee.verifyGuarantees(tb)
	}
}

// largestGraph builds a graph that alternates tool calls, conditions and transforms. Each node has
// a different expression, and each condition has an edge to the end node.
func largestGraph(salt int) harness.Object {
	type object = harness.Object
	nodes := []object{{"id": "n0", "type": "start"}}
	var edges []object
	for i := 1; i < graphNodes; i++ {
		var node object
		switch number := salt*graphNodes + i; {
		case i == graphNodes-1:
			node = object{"type": "end", "output": object{"topic": "${input.topic}"}}
		case i%3 == 0:
			node = object{"type": "transform", "value": fmt.Sprintf("${steps.n%d.results.filter(r, r.start_line < %d).map(r, r.path)}", i-2, number)}
		case i%3 == 1:
			node = object{"type": "tool", "tool": "memory_search", "arguments": object{"query": fmt.Sprintf("${input.topic + ' %d'}", number), "maxResults": 3}}
		default:
			node = object{"type": "condition", "expression": fmt.Sprintf("steps.n%d.count > 0 && size(input.topic) < %d", i-1, number)}
		}
		node["id"] = fmt.Sprint("n", i)
		edge := object{"from": nodes[i-1]["id"], "to": node["id"]}
		if nodes[i-1]["type"] == "condition" {
			edge["when"] = "true"
			edges = append(edges, object{"from": edge["from"], "to": fmt.Sprint("n", graphNodes-1), "when": "false"})
		}
		nodes, edges = append(nodes, node), append(edges, edge)
	}
	input := object{"type": "object", "properties": object{"topic": object{"type": "string"}}}
	return object{"input": input, "nodes": nodes, "edges": edges}
}
