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

// Estimated costs of checking one value against one subschema.
const (
	stepsPerCheck = 50
	stepsPerMatch = 5 // to begin matching a name against a pattern
	// The validator compares numbers as exact fractions.
	stepsPerNumber     = 150
	stepsPerComparison = 50
	// Per array item or object field. With unevaluatedItems or unevaluatedProperties, the validator
	// tracks every entry in a set, which costs more.
	stepsPerEntry, stepsPerTrackedEntry = 20, 200
	stepsPerEncodedByte                 = 10
)

// maxFailures is how many failures keep their details. More would not fit in an error message anyway.
const maxFailures = 60

// errOmitted replaces a failure whose details are not kept.
var errOmitted = &jsonschema.ValidationError{ErrorKind: &kind.Group{}}

// A validation checks one value against a schema, within a meter's limits. The jsonschema validator
// cannot be interrupted, and keeps every failure in memory. To control both, each subschema is
// wrapped in a meteredSchema, which the validator calls as an extension.
type validation struct {
	meter         *cost.Meter
	stepsPerEntry int
	failures      int // how many detailed failures the validator holds now
	wrapped       map[*jsonschema.Schema]*jsonschema.Schema

	container any          // the innermost array or object that is being checked
	numbers   []numberSlot // found by the subschemas that have matched so far
}

// abortValidation is the panic value that unwinds the validator. Returning an error would not stop it.
type abortValidation struct{}

func (v *validation) spend(steps int) {
	if !v.meter.Spend(steps) {
		panic(abortValidation{})
	}
}

// validateAndConvert checks a value against a schema and, if it is valid, turns its values of type
// "number" into doubles, in place. Its result is meaningless if the meter has stopped.
func validateAndConvert(meter *cost.Meter, schema *jsonschema.Schema, value any) error {
	defer func() {
		if cause := recover(); cause != nil && cause != (abortValidation{}) {
			panic(cause)
		}
	}()
	v := &validation{meter: meter, stepsPerEntry: stepsPerEntry, wrapped: map[*jsonschema.Schema]*jsonschema.Schema{}}
	if err := v.wrap(schema).Validate(value); err != nil {
		return err
	}
	convertToDoubles(v.numbers)
	return nil
}

// wrap returns a metered copy of a schema and of all its subschemas.
func (v *validation) wrap(schema *jsonschema.Schema) *jsonschema.Schema {
	if schema == nil || v.wrapped[schema] != nil {
		return v.wrapped[schema]
	}
	s := *schema
	metered := &meteredSchema{validation: v, schema: &s, uniqueItems: s.UniqueItems, constants: countConstants(schema), names: countNames(schema)}
	if s.Types != nil {
		types := s.Types.ToStrings()
		metered.allowsNumber, metered.allowsInteger = slices.Contains(types, "number"), slices.Contains(types, "integer")
	}
	v.wrapped[schema] = &jsonschema.Schema{Location: s.Location, Extensions: []jsonschema.SchemaExt{metered}}
	s.UniqueItems = false // use checkUnique: the built-in check is quadratic on items such as [1,-1] and [-1,1]
	if s.UnevaluatedItems != nil || s.UnevaluatedProperties != nil {
		v.stepsPerEntry = stepsPerTrackedEntry
	}
	for _, part := range []**jsonschema.Schema{
		&s.Ref, &s.Not, &s.If, &s.Then, &s.Else, &s.PropertyNames, &s.UnevaluatedProperties, &s.Contains, &s.Items2020, &s.UnevaluatedItems,
	} {
		*part = v.wrap(*part)
	}
	for _, condition := range []*jsonschema.Schema{s.If, s.Contains} {
		if condition != nil {
			condition.Extensions[0].(*meteredSchema).isCondition = true
		}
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

// wrapAny wraps the value of a keyword that may hold a schema, a list of schemas, or something else.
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

func mapValues[K comparable, V any](values map[K]V, transform func(V) V) map[K]V {
	changed := maps.Clone(values)
	for key, value := range values {
		changed[key] = transform(value)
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

// countNames counts the property names that a schema requires or has dependencies on.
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

// A meteredSchema wraps one subschema, and charges the validation's meter each time it is checked.
type meteredSchema struct {
	*validation

	schema           *jsonschema.Schema
	uniqueItems      bool
	allowsNumber     bool
	allowsInteger    bool
	isCondition      bool // it is an "if" or a "contains"
	constants, names int
}

// Validate charges the meter, and then checks value against the subschema.
func (m *meteredSchema) Validate(ctx *jsonschema.ValidatorContext, value any) {
	m.spend(stepsPerCheck + m.steps(value))
	before, numbersBefore, outer := m.failures, len(m.numbers), m.container
	switch value.(type) {
	case []any, map[string]any:
		m.container = value
	case int64, float64:
		if path := ctx.ValueLocation(); (m.allowsNumber || m.allowsInteger) && len(path) > 0 {
			m.numbers = append(m.numbers, numberSlot{container: outer, key: path[len(path)-1], value: value, integer: !m.allowsNumber})
		}
	}
	err := ctx.Validate(m.schema, value, nil)
	if items, ok := value.([]any); ok && m.uniqueItems && err == nil {
		err = m.checkUnique(ctx, items)
	}
	m.container = outer
	if err != nil || m.isCondition {
		m.numbers = m.numbers[:numbersBefore] // conditions and failed alternatives declare no types
	}
	switch {
	case err == nil:
		m.failures = before // the validator has dropped nested failures, as from other anyOf branches
	case before >= maxFailures:
		m.failures = before
		ctx.AddErr(errOmitted)
	default:
		m.failures++
		ctx.AddErr(err)
	}
}

// steps estimates the cost of checking a value. Patterns and nested subschemas charge the meter themselves.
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
		// Canonical formatting writes -0 as 0, so that the two compare equal.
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

// message builds the failure's text on demand, because the text may quote a long value.
func (f failure) message() string { return f.cause.BasicOutput().Error.String() }

// flattenFailures returns the leaves of a tree of validation errors, sorted by place.
func flattenFailures(root string, err error) (found []failure) {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok || invalid == errOmitted {
		return nil
	}
	if len(invalid.Causes) == 0 {
		return []failure{{extendPlace(root, invalid.InstanceLocation), invalid}}
	}
	for _, cause := range invalid.Causes[:min(len(invalid.Causes), maxProblems)] {
		found = append(found, flattenFailures(root, cause)...)
	}
	slices.SortStableFunc(found, func(a, b failure) int { return strings.Compare(a.place, b.place) })
	return found
}
