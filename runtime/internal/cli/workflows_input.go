package cli

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// schemaProperties are the properties of a JSON Schema: each field's own schema, by name.
type schemaProperties map[string]jsontext.Value

func propertiesOf(schema jsontext.Value) schemaProperties {
	var object struct {
		Properties schemaProperties `json:"properties"`
	}
	_ = json.Unmarshal(schema, &object) // anything but an object's schema has no properties
	return object.Properties
}

func (p schemaProperties) names() string { return strings.Join(slices.Sorted(maps.Keys(p)), ", ") }

// parseValue converts an argument to the type that the schema gives the field. So 007 stays a string
// in a string field, and 7 becomes a number in a number field.
func (p schemaProperties) parseValue(name, raw string) (jsontext.Value, error) {
	var property struct {
		Type jsontext.Value `json:"type"`
	}
	_ = json.Unmarshal(p[name], &property) // a field without a type is text
	if property.Type != nil && !strings.Contains(string(property.Type), `"string"`) && jsontext.Value(raw).IsValid() {
		return jsontext.Value(raw), nil
	}
	if err := text.Check(name, raw); err != nil {
		return nil, err
	}
	return json.Marshal(raw)
}

func inputFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "input", "", "the input as a `JSON` object, or a file that holds one (- for standard input); NAME=VALUE arguments add to it")
}

// runInput builds a run's input from the --input flag and the NAME=VALUE arguments. It uses the
// definition's input schema only to reject an unknown NAME and to choose each VALUE's type.
func (inv *invocation) runInput(definition jsontext.Value, flag string, pairs []string) (input jsontext.Value, err error) {
	if flag != "" && !strings.HasPrefix(strings.TrimSpace(flag), "{") {
		if flag, err = inv.readText(flag, expression.MaxValueBytes); err != nil {
			return nil, err
		}
	}
	var fields map[string]jsontext.Value
	if flag != "" {
		if err := text.UnmarshalJSON([]byte(flag), &fields); err != nil {
			return nil, fault.Invalid("--input: %v", err)
		}
	}
	var described struct {
		Input jsontext.Value `json:"input"`
	}
	if err := json.Unmarshal(definition, &described); err != nil {
		return nil, err
	}
	known, joined := propertiesOf(described.Input), map[string]jsontext.Value{}
	maps.Copy(joined, fields)
	for _, pair := range pairs {
		name, raw, ok := strings.Cut(pair, "=")
		switch {
		case !ok:
			return nil, fault.Invalid("%q is not NAME=VALUE; put quotes around a value with spaces", pair)
		case len(known) > 0 && known[name] == nil:
			return nil, fault.Invalid("the workflow has no input %q; it takes %s", name, known.names())
		}
		if joined[name], err = known.parseValue(name, raw); err != nil {
			return nil, err
		}
	}
	return json.Marshal(joined)
}
