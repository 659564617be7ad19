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

// schemaProperties is the fields that a JSON Schema names.
type schemaProperties map[string]jsontext.Value

func propertiesOf(schema jsontext.Value) schemaProperties {
	var object struct {
		Properties schemaProperties `json:"properties"`
	}
	_ = json.Unmarshal(schema, &object) // what is no such schema names none
	return object.Properties
}

func (p schemaProperties) names() string { return strings.Join(slices.Sorted(maps.Keys(p)), ", ") }

// value reads what was typed as the field's type, so that 007 stays text and 7 can be a number.
func (p schemaProperties) value(name, typed string) (jsontext.Value, error) {
	var property struct {
		Type jsontext.Value `json:"type"`
	}
	_ = json.Unmarshal(p[name], &property) // a field without a type is text
	if property.Type != nil && !strings.Contains(string(property.Type), `"string"`) && jsontext.Value(typed).IsValid() {
		return jsontext.Value(typed), nil
	}
	if err := text.Check(name, typed); err != nil {
		return nil, err
	}
	return json.Marshal(typed)
}

func inputFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "input", "", "the input as a `JSON` object, or a file that holds one (- for standard input); NAME=VALUE arguments add to it")
}

// runInput joins the --input flag and the NAME=VALUE arguments for a run of the definition.
func (in *invocation) runInput(definition jsontext.Value, flag string, pairs []string) (input jsontext.Value, err error) {
	if flag != "" && !strings.HasPrefix(strings.TrimSpace(flag), "{") {
		if flag, err = in.readText(flag, expression.MaxValueBytes); err != nil {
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
		name, typed, ok := strings.Cut(pair, "=")
		switch {
		case !ok:
			return nil, fault.Invalid("%q is not NAME=VALUE; put quotes around a value with spaces", pair)
		case len(known) > 0 && known[name] == nil:
			return nil, fault.Invalid("the workflow has no input %q; it takes %s", name, known.names())
		}
		if joined[name], err = known.value(name, typed); err != nil {
			return nil, err
		}
	}
	return json.Marshal(joined)
}
