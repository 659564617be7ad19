package graph

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

// Limits on a schema with its references expanded, because references can multiply its size exponentially.
const (
	maxSchemaValues = 2000
	// The compiler stores each value's full path, so a long name costs memory once for each value below it.
	maxSchemaPathBytes = 2 << 20
)

var (
	errTooManyValues = fmt.Errorf("the schema refers to itself, or has more than %d values with its references written out", maxSchemaValues)
	errLongPaths     = fmt.Errorf("the schema's names are too long: the paths to its values come to more than %d MiB", maxSchemaPathBytes>>20)
)

// compileSchema checks a schema's size and compiles it. Its regular expressions are charged to the meter.
func compileSchema(meter *cost.Meter, raw jsontext.Value) (*jsonschema.Schema, error) {
	document, err := expression.Decode(raw)
	if err != nil {
		return nil, err
	}
	if err := (&schemaSize{root: document, values: 1}).add(document, 0, false); err != nil {
		return nil, err
	}
	const name = "dewee:///input"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // no loaders; the default would read local files
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return meter.Compile(source) })
	compiler.AssertFormat()
	if err := compiler.AddResource(name, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(name)
	switch meterErr := meter.Err(); {
	case errors.Is(meterErr, cost.ErrExceeded):
		return nil, cost.ErrLargePatterns
	case meterErr != nil:
		return nil, meterErr
	}
	return schema, err
}

// schemaSize measures a schema before it is compiled.
type schemaSize struct {
	root              any
	values, pathBytes int
}

// add counts the values nested in value, following each $ref. It rejects a nested $id (id in draft
// 4), which would make the compiler resolve references to other values than those counted here.
func (s *schemaSize) add(value any, pathBytes int, draft4 bool) error {
	items, _ := value.([]any)
	fields, _ := value.(map[string]any)
	if s.values += len(items) + len(fields); s.values > maxSchemaValues {
		return errTooManyValues
	}
	if s.pathBytes += pathBytes; s.pathBytes > maxSchemaPathBytes {
		return errLongPaths
	}
	for _, item := range items {
		if err := s.add(item, pathBytes+1, draft4); err != nil {
			return err
		}
	}
	dialect, _ := fields["$schema"].(string)
	draft4 = draft4 || strings.Contains(dialect, "draft-04")
	for name, child := range fields {
		childPathBytes := pathBytes + 1 + len(name)
		if target, ok := child.(string); ok {
			switch isRoot := pathBytes == 0; {
			case name == "$ref":
				if child, childPathBytes = resolveRef(s.root, target), len(target); child == nil {
					return fmt.Errorf("the $ref %q does not point into this schema, as #/$defs/name would", target)
				}
			case name == "$dynamicRef", name == "$recursiveRef", !isRoot && (name == "$id" || draft4 && name == "id"):
				return fmt.Errorf("%s is not supported here", name)
			}
		}
		if err := s.add(child, childPathBytes, draft4); err != nil {
			return err
		}
	}
	return nil
}

func resolveRef(value any, reference string) any {
	pointer, local := strings.CutPrefix(reference, "#")
	if !local || !jsontext.Pointer(pointer).IsValid() || strings.Contains(pointer, "%") {
		return nil
	}
	for name := range jsontext.Pointer(pointer).Tokens() {
		fields, _ := value.(map[string]any)
		value = fields[name]
	}
	return value
}
