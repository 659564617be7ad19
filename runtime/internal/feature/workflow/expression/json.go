package expression

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var errTooLarge = fmt.Errorf("the value is larger than %d KiB or nested deeper than %d levels", MaxValueBytes>>10, MaxDepth)

// decodeIntegers makes a JSON integer decode as int64, not float64. CEL does not mix ints and
// doubles in arithmetic, and a long id would lose digits as a float.
var decodeIntegers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported // decode it as usual
	}
	number, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	var whole int64
	if json.Unmarshal(number, &whole) == nil {
		*into = whole
		return nil
	}
	return json.Unmarshal(number, into)
}))

// Decode turns JSON into a value for Variables.
func Decode(data jsontext.Value) (value any, err error) {
	err = json.Unmarshal(data, &value, decodeIntegers)
	return value, err
}

// FormatDouble encodes a finite number so that Decode reads it back as a double, even if it is whole.
func FormatDouble(number float64) jsontext.Value {
	encoded := jsontext.Float(number).String()
	if !strings.ContainsAny(encoded, ".e") {
		encoded += ".0"
	}
	return jsontext.Value(encoded)
}

// A writer encodes CEL values as JSON. It fails as soon as the output passes MaxValueBytes or MaxDepth.
type writer struct {
	*jsontext.Encoder

	buffer      bytes.Buffer
	keepDoubles bool
}

func newWriter() *writer {
	w := new(writer)
	w.Encoder = jsontext.NewEncoder(&w.buffer)
	return w
}

func (w *writer) result() jsontext.Value { return bytes.TrimSpace(w.buffer.Bytes()) }

func (w *writer) writeToken(token jsontext.Token) error {
	return w.checkLimits(w.WriteToken(token))
}

func (w *writer) checkLimits(err error) error {
	if err != nil {
		return err
	}
	if w.OutputOffset() > MaxValueBytes || w.StackDepth() > MaxDepth {
		return errTooLarge
	}
	return nil
}

func encode(value ref.Val) (jsontext.Value, error) {
	w := newWriter()
	err := w.writeValue(value)
	return w.result(), err
}

func (w *writer) writeValue(value ref.Val) error {
	switch value := value.(type) {
	case types.Null:
		return w.writeToken(jsontext.Null)
	case types.Bool:
		return w.writeToken(jsontext.Bool(bool(value)))
	case types.Int:
		return w.writeToken(jsontext.Int(int64(value)))
	case types.Uint:
		return w.writeToken(jsontext.Uint(uint64(value)))
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return fmt.Errorf("the result is %v, which JSON cannot hold", value)
		}
		if w.keepDoubles {
			return w.checkLimits(w.WriteValue(FormatDouble(float64(value))))
		}
		return w.writeToken(jsontext.Float(float64(value)))
	case types.String:
		return w.writeToken(jsontext.String(string(value)))
	case types.Timestamp, types.Duration:
		return w.writeValue(value.ConvertToType(types.StringType))
	case *types.Optional:
		if !value.HasValue() {
			return w.writeToken(jsontext.Null)
		}
		return w.writeValue(value.GetValue())
	case traits.Mapper:
		return w.writeObject(value)
	case traits.Lister:
		return w.writeArray(value)
	default:
		return fmt.Errorf("the result holds a value of type %s, which JSON cannot hold", value.Type().TypeName())
	}
}

func (w *writer) writeArray(list traits.Lister) error {
	if err := w.writeToken(jsontext.BeginArray); err != nil {
		return err
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		if err := w.writeValue(items.Next()); err != nil {
			return err
		}
	}
	return w.writeToken(jsontext.EndArray)
}

func (w *writer) writeObject(fields traits.Mapper) error {
	var names []types.String
	for keys := fields.Iterator(); keys.HasNext() == types.True; {
		name, ok := keys.Next().(types.String)
		if !ok {
			return errors.New("the result holds a map whose keys are not strings")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	if err := w.writeToken(jsontext.BeginObject); err != nil {
		return err
	}
	for _, name := range names {
		if err := w.writeValue(name); err != nil {
			return err
		}
		if err := w.writeValue(fields.Get(name)); err != nil {
			return err
		}
	}
	return w.writeToken(jsontext.EndObject)
}
