package text

import (
	"errors"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// UnmarshalJSON decodes JSON from a caller. Object names are case-sensitive and may not repeat, so two parsers
// cannot disagree about a value. It rejects invalid UTF-8, NUL, and JSON that exceeds the limits in
// json_limits.go. Its errors are faults. Syntax and type errors also say where.
func UnmarshalJSON(data []byte, v any, options ...json.Options) error {
	if err := checkJSONLimits(data); err != nil {
		return err
	}
	if err := json.Unmarshal(data, v, options...); err != nil {
		return toFault(err)
	}
	return nil
}

// CodeMalformedJSON is the fault code for a syntax error, as opposed to valid JSON of the wrong shape.
const CodeMalformedJSON = "malformed_json"

func toFault(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.New(fault.KindInvalid, CodeMalformedJSON, "malformed JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return fault.New(fault.KindInvalid, CodeMalformedJSON, "malformed JSON: %v", err)
	case fault.Is(semantic.Err, fault.KindTooLarge):
		return semantic.Err
	case errors.Is(semantic.Err, json.ErrUnknownName):
		return fault.Invalid("%s is not a known field", describePointer(semantic.JSONPointer))
	default:
		return fault.Invalid("%s must be %s", describePointer(semantic.JSONPointer), describeType(semantic.GoType))
	}
}

func describePointer(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the JSON value"
	}
	return `"` + Truncate(strings.ReplaceAll(string(pointer[1:]), "/", "."), 200) + `"`
}

func describeType(t reflect.Type) string {
	if t == nil {
		return "of another type"
	}
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	case reflect.Slice, reflect.Array:
		return "an array"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}
