package tool

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// schemaFor derives a JSON Schema from a tool's Go type. It runs at start-up, and panics if the
// type cannot be described.
func schemaFor(goType reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(goType, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[db.Time]():        {Type: "string", Format: "date-time"},
		reflect.TypeFor[jsontext.Value](): {Description: "Any JSON value."},
	}})
	if err != nil {
		panic(err)
	}
	for _, field := range reflect.VisibleFields(goType) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if property := schema.Properties[name]; property != nil {
			applyTags(property, field.Tag)
		}
	}
	dropNull(schema)
	return schema
}

func applyTags(property *jsonschema.Schema, tags reflect.StructTag) {
	if minimum, err := strconv.ParseFloat(tags.Get("minimum"), 64); err == nil {
		property.Minimum = &minimum
	}
	if maximum, err := strconv.ParseFloat(tags.Get("maximum"), 64); err == nil {
		property.Maximum = &maximum
	}
	if value, ok := tags.Lookup("default"); ok {
		property.Default = []byte(value)
	}
	if values, ok := tags.Lookup("enum"); ok {
		for value := range strings.SplitSeq(values, ",") {
			property.Enum = append(property.Enum, value)
		}
	}
}

// dropNull removes "null" from the types of slices and pointers. Some clients reject a list of
// types, and an empty slice is encoded as [] anyway.
func dropNull(schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	if types := slices.DeleteFunc(slices.Clone(schema.Types), func(t string) bool { return t == "null" }); len(types) == 1 {
		schema.Type, schema.Types = types[0], nil
	}
	dropNull(schema.Items)
	for _, property := range schema.Properties {
		dropNull(property)
	}
}
