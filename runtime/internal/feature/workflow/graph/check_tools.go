package graph

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

func findTool(tools []tool.Offer, name string) (tool.Offer, bool) {
	i := slices.IndexFunc(tools, func(offer tool.Offer) bool { return offer.Spec().Name == name })
	if i < 0 {
		return tool.Offer{}, false
	}
	return tools[i], true
}

// isClosed reports whether a schema forbids additional properties.
func isClosed(schema *jsonschema.Schema) bool {
	return schema.AdditionalProperties != nil && schema.AdditionalProperties.Not != nil
}

func (c *checker) checkCall(node *Node) {
	if c.hasProblem(node, "tool") {
		return
	}
	offer, ok := findTool(c.tools, node.Tool)
	if !ok {
		offer, ok = c.findExternal(node.Tool)
	}
	if !ok {
		var names []string
		for _, offer := range c.tools {
			names = append(names, offer.Spec().Name)
		}
		c.addAt(node, "tool", fmt.Sprintf("%q is not a tool that a workflow can call", node.Tool), suggest(node.Tool, names))
		return
	}
	var arguments object
	if json.Unmarshal(node.Template, &arguments) != nil {
		c.addAt(node, "arguments", "it is not an object", "name each argument; its value may be a ${...}")
		return
	}
	schema := offer.Input()
	for _, name := range schema.Required {
		if arguments[name] == nil && !c.shouldStop() {
			c.addAt(node, "arguments."+name, node.Tool+" needs this argument", "add it")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if property := schema.Properties[name]; property != nil {
			c.checkArgument(node, "arguments."+name, arguments[name], property, offer)
		} else if isClosed(schema) && !c.shouldStop() {
			c.addAt(node, "arguments."+name, node.Tool+" has no such argument", suggest(name, slices.Sorted(maps.Keys(schema.Properties))))
		}
	}
}

// jsonKindsByType maps a JSON Schema type to the jsontext.Kind characters that satisfy it.
var jsonKindsByType = map[string]string{"string": `"`, "integer": "0", "number": "0", "boolean": "tf", "array": "[", "object": "{"}

func (c *checker) checkArgument(node *Node, place string, value jsontext.Value, property *jsonschema.Schema, offer tool.Offer) {
	var choices []string
	for _, choice := range property.Enum {
		choices = append(choices, fmt.Sprint(choice))
	}
	literal := expression.Text(value)
	computed := value.Kind() == '"' && strings.Contains(literal, "${")
	switch kinds, typed := jsonKindsByType[property.Type]; {
	case computed && len(choices) > 0 && !offer.ReadOnly():
		// An enum argument can decide, say, whether a note is shared or personal, so the reviewer
		// must see its value.
		c.addAt(node, place, "a tool with side effects takes this choice only written out", "use one of: "+strings.Join(choices, ", "))
	case computed:
	case typed && !strings.Contains(kinds, string(rune(value.Kind()))):
		c.addAt(node, place, fmt.Sprintf("%.80s is not of the type %s", value, property.Type), "change the value")
	case len(choices) > 0 && !slices.Contains(choices, literal):
		c.addAt(node, place, fmt.Sprintf("%.80s is not one of its choices", value), suggest(literal, choices))
	}
}
