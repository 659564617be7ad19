package graph

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// What it takes to check one value against one part of a schema.
const (
	stepsPerCheck = 50
	stepsPerMatch = 5 // to begin matching a name against a pattern
	// The validator compares numbers as exact fractions.
	stepsPerNumber     = 150
	stepsPerComparison = 50
	// For each item or field. To find the unevaluated ones, each check builds a set of them all.
	stepsPerEntry, stepsPerTrackedEntry = 20, 200
	stepsPerEncodedByte                 = 10
)

// maxFailures is more than a message has room for.
const maxFailures = 60

// errOmitted stands for each failure whose details are not kept.
var errOmitted = &jsonschema.ValidationError{ErrorKind: &kind.Group{}}

// A validation checks a value within a meter's limits. Left alone, the validator
// cannot be stopped and keeps every failure, so each part of the schema is
// wrapped in a meteredSchema, which the validator calls as an extension.
type validation struct {
	meter         *cost.Meter
	stepsPerEntry int
	failures      int // those whose details the validator holds now
	wrapped       map[*jsonschema.Schema]*jsonschema.Schema
}

// stopped is the panic that leaves the validator, which goes on after any error.
type stopped struct{}

func (v *validation) spend(steps int) {
	if !v.meter.Spend(steps) {
		panic(stopped{})
	}
}

// validate returns the validator's verdict, which means nothing if the meter has stopped.
func validate(meter *cost.Meter, schema *jsonschema.Schema, value any) error {
	defer func() {
		if cause := recover(); cause != nil && cause != (stopped{}) {
			panic(cause)
		}
	}()
	v := &validation{meter: meter, stepsPerEntry: stepsPerEntry, wrapped: map[*jsonschema.Schema]*jsonschema.Schema{}}
	return v.wrap(schema).Validate(value)
}

// wrap returns a metered copy of a schema and of all its parts.
func (v *validation) wrap(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema == nil || v.wrapped[schema] != nil {
		return v.wrapped[schema]
	}
	s := *schema
	metered := &meteredSchema{validation: v, schema: &s, uniqueItems: s.UniqueItems, constants: countConstants(schema), names: countNames(schema)}
	v.wrapped[schema] = &jsonschema.Schema{Location: s.Location, Extensions: []jsonschema.SchemaExt{metered}}
	s.UniqueItems = false // the validator's own check takes quadratic time on items such as [1,-1] and [-1,1]
	if s.UnevaluatedItems != nil || s.UnevaluatedProperties != nil {
		v.stepsPerEntry = stepsPerTrackedEntry
	}
	for _, part := range []**jsonschema.Schema{
		&s.Ref, &s.Not, &s.If, &s.Then, &s.Else, &s.PropertyNames, &s.UnevaluatedProperties, &s.Contains, &s.Items2020, &s.UnevaluatedItems,
	} {
		*part = v.wrap(*part)
	}
	for _, parts := range []*[]*jsonschema.Schema{&s.AllOf, &s.AnyOf, &s.OneOf, &s.PrefixItems} {
		*parts = v.wrapList(*parts)
	}
	for _, part := range []*any{&s.Items, &s.AdditionalItems, &s.AdditionalProperties} {
		*part = v.wrapAny(*part)
	}
	s.Properties, s.PatternProperties = mapValues(s.Properties, v.wrap), mapValues(s.PatternProperties, v.wrap)
	s.DependentSchemas, s.Dependencies = mapValues(s.DependentSchemas, v.wrap), mapValues(s.Dependencies, v.wrapAny)
	return v.wrapped[schema]
}

func (v *validation) wrapList(schemas []*jsonschema.Schema) (wrapped []*jsonschema.Schema) {
	for _, schema := range schemas {
		wrapped = append(wrapped, v.wrap(schema))
	}
	return wrapped
}

// wrapAny is for the keywords that take a schema, a list of them, or something else.
func (v *validation) wrapAny(part any) any {
	switch part := part.(type) {
	case *jsonschema.Schema:
		return v.wrap(part)
	case []*jsonschema.Schema:
		return v.wrapList(part)
	default:
		return part
	}
}

func mapValues[K comparable, V any](values map[K]V, change func(V) V) map[K]V {
	changed := maps.Clone(values)
	for key, value := range values {
		changed[key] = change(value)
	}
	return changed
}

// countConstants counts the values in a schema's enum and const.
func countConstants(schema *jsonschema.Schema) (count int) {
	if schema.Enum != nil {
		count += countValues(schema.Enum.Values)
	}
	if schema.Const != nil {
		count += countValues(*schema.Const)
	}
	return count
}

func countValues(value any) int {
	children, _ := value.([]any)
	if fields, ok := value.(map[string]any); ok {
		children = slices.Collect(maps.Values(fields))
	}
	count := 1
	for _, child := range children {
		count += countValues(child)
	}
	return count
}

// countNames counts the names that a schema looks up in an object.
func countNames(schema *jsonschema.Schema) int {
	count := len(schema.Required) + len(schema.DependentSchemas)
	for _, names := range schema.DependentRequired {
		count += 1 + len(names)
	}
	for _, dependency := range schema.Dependencies {
		names, _ := dependency.([]string)
		count += 1 + len(names)
	}
	return count
}

// A meteredSchema is one part of a schema, in a validation.
type meteredSchema struct {
	*validation

	schema           *jsonschema.Schema
	uniqueItems      bool
	constants, names int
}

// Validate counts a check and makes it.
func (m *meteredSchema) Validate(ctx *jsonschema.ValidatorContext, value any) {
	m.spend(stepsPerCheck + m.steps(value))
	held := m.failures
	err := ctx.Validate(m.schema, value, nil)
	if items, ok := value.([]any); ok && m.uniqueItems && err == nil {
		err = m.checkUnique(ctx, items)
	}
	switch {
	case err == nil:
		m.failures = held // any that lay below, as in the other branches of an anyOf, are gone
	case held >= maxFailures:
		m.failures = held
		ctx.AddErr(errOmitted)
	default:
		m.failures++
		ctx.AddErr(err)
	}
}

// steps leaves out patterns and the schema's parts, which count for themselves.
func (m *meteredSchema) steps(value any) int {
	comparisons := m.constants * stepsPerComparison
	switch value := value.(type) {
	case string:
		return len(value) + m.constants
	case int64, float64:
		return stepsPerNumber + comparisons
	case []any:
		return len(value)*m.stepsPerEntry + comparisons
	case map[string]any:
		return len(value)*m.stepsPerEntry + len(value)*len(m.schema.PatternProperties)*stepsPerMatch + m.names*stepsPerEntry + comparisons
	default:
		return m.constants
	}
}

func (m *meteredSchema) checkUnique(ctx *jsonschema.ValidatorContext, items []any) error {
	positions := map[string]int{}
	for i, item := range items {
		encoded, err := json.Marshal(item, json.Deterministic(true))
		canonical := jsontext.Value(encoded)
		// Formatting writes -0 as 0.
		if err != nil || canonical.Format(jsontext.CanonicalizeRawFloats(true)) != nil {
			return errOmitted
		}
		m.spend(stepsPerCheck + len(encoded)*stepsPerEncodedByte)
		if first, repeated := positions[string(canonical)]; repeated {
			return &jsonschema.ValidationError{InstanceLocation: slices.Clone(ctx.ValueLocation()), ErrorKind: &kind.UniqueItems{Duplicates: [2]int{first, i}}}
		}
		positions[string(canonical)] = i
	}
	return nil
}

// A failure is one way in which a value does not match a schema.
type failure struct {
	place string
	cause *jsonschema.ValidationError
}

// message is made only when it is needed, because it may quote a long value.
func (f failure) message() string { return f.cause.BasicOutput().Error.String() }

// failures flattens a schema's verdict to its causes.
func failures(root string, err error) (found []failure) {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok || invalid == errOmitted {
		return nil
	}
	if len(invalid.Causes) == 0 {
		return []failure{{placeBelow(root, invalid.InstanceLocation), invalid}}
	}
	for _, cause := range invalid.Causes[:min(len(invalid.Causes), maxProblems)] {
		found = append(found, failures(root, cause)...)
	}
	slices.SortStableFunc(found, func(a, b failure) int { return strings.Compare(a.place, b.place) })
	return found
}
