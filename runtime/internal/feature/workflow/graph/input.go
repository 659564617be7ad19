package graph

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

const maxErrorBytes = 2000

func (c *checker) checkInput() {
	if c.input == nil {
		return
	}
	const fix = "write a JSON Schema of type object, whose references all point into itself"
	schema, err := compileSchema(c.meter, c.input)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		// A keyword with several valid forms fails once for each form. Report only the first, which is the usual form.
		for _, failure := range slices.CompactFunc(flattenFailures("input", invalid.Err), func(a, b failure) bool { return a.place == b.place }) {
			c.add(failure.place, failure.message(), fix)
		}
		return
	}
	switch {
	case errors.Is(err, cost.ErrLargePatterns):
		c.add("input", err.Error(), "shorten the patterns, and limit lengths with minLength and maxLength")
	case err != nil:
		c.add("input", err.Error(), fix)
	case schema.Types != nil && !slices.Contains(schema.Types.ToStrings(), "object"):
		c.add("input.type", "a run's input is always an object", fix)
	case schema.Types == nil && schema.Ref == nil && len(schema.Properties) == 0:
		c.add("input", "it has neither a type nor properties", "write {type: object, properties: {...}}")
	case len(schema.Properties) > 0 && listsAllFields(schema):
		c.inputFields = slices.Sorted(maps.Keys(schema.Properties))
	}
}

// listsAllFields reports whether the schema describes no fields besides those in its properties.
func listsAllFields(schema *jsonschema.Schema) bool {
	return (schema.AdditionalProperties == nil || schema.AdditionalProperties == false) && schema.Ref == nil && schema.If == nil &&
		len(schema.PatternProperties)+len(schema.AllOf)+len(schema.AnyOf)+len(schema.OneOf) == 0
}

// CheckInput validates a run's input, and returns it with the schema's top-level defaults filled in.
func (g *Graph) CheckInput(ctx context.Context, raw jsontext.Value) (jsontext.Value, error) {
	if len(raw) > expression.MaxValueBytes {
		return nil, fault.TooLarge("the input is larger than %d KiB", expression.MaxValueBytes>>10)
	}
	fields := map[string]any{}
	if len(raw) > 0 && raw.Kind() != 'n' {
		decoded, err := expression.Decode(raw)
		var isObject bool
		if fields, isObject = decoded.(map[string]any); err != nil || !isObject {
			return nil, fault.Invalid("the input must be a JSON object, with numbers in range")
		}
	}
	if g.input != nil {
		if err := g.applySchema(cost.NewMeter(ctx), fields); err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	return json.Marshal(fields, json.Deterministic(true))
}

func (g *Graph) applySchema(meter *cost.Meter, fields map[string]any) error {
	schema, err := compileSchema(meter, g.input)
	if err != nil {
		// The schema was valid when it was stored, but that release may have had higher limits.
		return fault.New(fault.KindInvalid, CodeInvalid, "the workflow cannot run until its input schema is changed: %.500s", err)
	}
	for name, property := range schema.Properties {
		if _, given := fields[name]; !given && property.Default != nil {
			fields[name] = *property.Default
		}
	}
	validationErr := validateAndConvert(meter, schema, fields)
	switch {
	case meter.Err() != nil:
		return fault.Invalid("checking the input against the workflow's schema is over the cost limit; send less input, or give the schema fewer alternatives and simpler patterns")
	case validationErr != nil:
		return fault.Invalid("%s", formatFailures(flattenFailures("input", validationErr)))
	}
	return nil
}

// formatFailures lists as many failures as fit in maxErrorBytes.
func formatFailures(found []failure) string {
	var lines []string
	for size := 0; len(found) > 0 && size < maxErrorBytes; found = found[1:] {
		line := found[0].place + ": " + found[0].message()
		lines, size = append(lines, line), size+len(line)
	}
	return cmp.Or(text.Truncate(strings.Join(lines, "; "), maxErrorBytes), "input: it does not match the workflow's schema")
}
