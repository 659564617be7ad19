package text

import (
	"errors"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// UnmarshalJSON decodes what a caller sent. Names match exactly and may not
// repeat, so no two readers can disagree about a value. Invalid UTF-8, NUL and
// JSON past the limits are refused. Its errors name the cause and the place.
func UnmarshalJSON(data []byte, into any, options ...json.Options) error {
	if err := checkJSON(data); err != nil {
		return err
	}
	if err := json.Unmarshal(data, into, options...); err != nil {
		return explain(err)
	}
	return nil
}

// CodeMalformedJSON marks input that is not JSON at all, as opposed to JSON of
// the wrong shape.
const CodeMalformedJSON = "malformed_json"

func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fault.New(fault.KindInvalid, CodeMalformedJSON, "malformed JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	shape, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok:
		return fault.New(fault.KindInvalid, CodeMalformedJSON, "malformed JSON: %v", err)
	case fault.Is(shape.Err, fault.KindTooLarge):
		return shape.Err
	case errors.Is(shape.Err, json.ErrUnknownName):
		return fault.Invalid("%s is not a known field", place(shape.JSONPointer))
	default:
		return fault.Invalid("%s must be %s", place(shape.JSONPointer), jsonName(shape.GoType))
	}
}

func place(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the JSON value"
	}
	return `"` + Clip(strings.ReplaceAll(string(pointer[1:]), "/", "."), 200) + `"`
}

func jsonName(wanted reflect.Type) string {
	if wanted == nil {
		return "of another type"
	}
	switch wanted.Kind() {
	case reflect.Pointer:
		return jsonName(wanted.Elem())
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
