package graph

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// ReadsPersonal reports whether any node may read the personal data of the run's starter.
func (g *Graph) ReadsPersonal() bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Personal })
}

// Effects describes, for a reviewer, each way in which a run reaches personal data, other people or
// the outside world.
func (g *Graph) Effects(tools []tool.Offer) (effects []string) {
	for _, node := range g.Nodes {
		var phrases []string
		offer, builtIn := findTool(tools, node.Tool)
		var action tool.Action
		if builtIn {
			action, _ = offer.Action(node.Template) // a node with no valid action fails when it runs
		}
		if node.Personal && (action.Personal.Reads() || node.Type == Agent) {
			phrases = append(phrases, "reads the personal data of whoever starts the run")
		}
		switch {
		case builtIn:
			if !action.ReadOnly {
				phrases = append(phrases, "makes changes with "+node.Tool+formatEnumArguments(node, offer))
			} else if offer.Spec().OpenWorld {
				phrases = append(phrases, "sends its arguments out of this instance with "+node.Tool)
			}
		case node.Type == Tool:
			phrases = append(phrases, "sends its arguments out of this instance, and may make changes, with "+node.Tool+
				", which may use the account of whoever starts the run")
		case node.Type == Agent:
			phrases = append(phrases, "sends its message to a model, and may make changes, through "+node.Callee()+
				", whose tools may use the accounts of whoever starts the run")
		case node.Type == Approval:
			phrases = append(phrases, "shows its message to "+node.Deciders.String())
		}
		if len(phrases) > 0 {
			effects = append(effects, node.ID+" "+strings.Join(phrases, ", and "))
		}
	}
	return effects
}

// formatEnumArguments lists the values of a node's enum arguments, with defaults for omitted ones. The
// values are literal, because checkArgument forbids computing them for a tool with side effects.
func formatEnumArguments(node *Node, offer tool.Offer) string {
	var arguments object
	if json.Unmarshal(node.Template, &arguments) != nil {
		return ""
	}
	var pairs []string
	properties := offer.Input().Properties
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		choice, given := arguments[name]
		if !given {
			choice = jsontext.Value(properties[name].Default)
		}
		if len(properties[name].Enum) > 0 && len(choice) > 0 {
			pairs = append(pairs, name+": "+expression.Text(choice))
		}
	}
	if len(pairs) == 0 {
		return ""
	}
	return " (" + strings.Join(pairs, ", ") + ")"
}
