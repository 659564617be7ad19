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

// wholeNumbers reads 3 as an int, because CEL adds an int only to an int, and
// because a long id would lose digits as a float.
var wholeNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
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
	err = json.Unmarshal(data, &value, wholeNumbers)
	return value, err
}

// Double writes a finite number so that Decode reads it as a double, even if it is whole.
func Double(number float64) jsontext.Value {
	written := jsontext.Float(number).String()
	if !strings.ContainsAny(written, ".e") {
		written += ".0"
	}
	return jsontext.Value(written)
}

// A writer makes JSON, and stops as soon as it has made too much.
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

func (w *writer) token(token jsontext.Token) error {
	return w.wrote(w.WriteToken(token))
}

func (w *writer) wrote(err error) error {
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
	err := w.value(value)
	return w.result(), err
}

func (w *writer) value(value ref.Val) error {
	switch value := value.(type) {
	case types.Null:
		return w.token(jsontext.Null)
	case types.Bool:
		return w.token(jsontext.Bool(bool(value)))
	case types.Int:
		return w.token(jsontext.Int(int64(value)))
	case types.Uint:
		return w.token(jsontext.Uint(uint64(value)))
	case types.Double:
		if math.IsNaN(float64(value)) || math.IsInf(float64(value), 0) {
			return fmt.Errorf("the result is %v, which JSON cannot hold", value)
		}
		if w.keepDoubles {
			return w.wrote(w.WriteValue(Double(float64(value))))
		}
		return w.token(jsontext.Float(float64(value)))
	case types.String:
		return w.token(jsontext.String(string(value)))
	case types.Timestamp, types.Duration:
		return w.value(value.ConvertToType(types.StringType))
	case *types.Optional:
		if !value.HasValue() {
			return w.token(jsontext.Null)
		}
		return w.value(value.GetValue())
	case traits.Mapper:
		return w.object(value)
	case traits.Lister:
		return w.array(value)
	default:
		return fmt.Errorf("the result holds a value of type %s, which JSON cannot hold", value.Type().TypeName())
	}
}

func (w *writer) array(list traits.Lister) error {
	if err := w.token(jsontext.BeginArray); err != nil {
		return err
	}
	for items := list.Iterator(); items.HasNext() == types.True; {
		if err := w.value(items.Next()); err != nil {
			return err
		}
	}
	return w.token(jsontext.EndArray)
}

func (w *writer) object(fields traits.Mapper) error {
	var names []types.String
	for keys := fields.Iterator(); keys.HasNext() == types.True; {
		name, ok := keys.Next().(types.String)
		if !ok {
			return errors.New("the result holds a map whose keys are not strings")
		}
		names = append(names, name)
	}
	slices.Sort(names)
	if err := w.token(jsontext.BeginObject); err != nil {
		return err
	}
	for _, name := range names {
		if err := w.value(name); err != nil {
			return err
		}
		if err := w.value(fields.Get(name)); err != nil {
			return err
		}
	}
	return w.token(jsontext.EndObject)
}
