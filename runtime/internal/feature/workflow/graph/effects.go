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

// Personal reports whether any node reads the personal data of whoever starts the run.
func (g *Graph) Personal() bool {
	return slices.ContainsFunc(g.Nodes, func(n *Node) bool { return n.Personal })
}

// Effects tells a reviewer each way in which a run reaches personal data, other
// people or the world outside.
func (g *Graph) Effects(tools []tool.Offer) (effects []string) {
	for _, node := range g.Nodes {
		var does []string
		offer, builtIn := find(tools, node.Tool)
		var action tool.Action
		if builtIn {
			action, _ = offer.Action(node.Template) // one that names no action fails when it is called
		}
		if node.Personal && (action.Personal.Reads() || node.Type == Agent) {
			does = append(does, "reads the personal data of whoever starts the run")
		}
		switch {
		case builtIn:
			if !action.ReadOnly {
				does = append(does, "makes changes with "+node.Tool+fixedArguments(node, offer))
			} else if offer.Spec().OpenWorld {
				does = append(does, "sends its arguments out of this instance with "+node.Tool)
			}
		case node.Type == Tool:
			does = append(does, "sends its arguments out of this instance, and may make changes, with "+node.Tool+
				", which may use the account of whoever starts the run")
		case node.Type == Agent:
			does = append(does, "sends its message to a model, and may make changes, through "+node.Callee()+
				", whose tools may use the accounts of whoever starts the run")
		}
		if node.Type == Approval {
			does = append(does, "shows its message to "+node.Deciders.String())
		}
		if len(does) > 0 {
			effects = append(effects, node.ID+" "+strings.Join(does, ", and "))
		}
	}
	return effects
}

// fixedArguments writes out the choices that checkArgument keeps from being computed, and the defaults of those left out.
func fixedArguments(node *Node, offer tool.Offer) string {
	var arguments object
	if json.Unmarshal(node.Template, &arguments) != nil {
		return ""
	}
	var fixed []string
	properties := offer.Input().Properties
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		choice, given := arguments[name]
		if !given {
			choice = jsontext.Value(properties[name].Default)
		}
		if len(properties[name].Enum) > 0 && len(choice) > 0 {
			fixed = append(fixed, name+": "+expression.Text(choice))
		}
	}
	if len(fixed) == 0 {
		return ""
	}
	return " (" + strings.Join(fixed, ", ") + ")"
}
