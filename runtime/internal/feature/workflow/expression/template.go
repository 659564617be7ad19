package expression

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

// Part is a piece of a template's string: plain text, or the CEL within ${ }.
type Part struct {
	Text  string
	IsCEL bool
}

// Split splits a string into plain text and ${expression} parts. "$${" is the escape for a plain "${".
func Split(s string) (parts []Part, err error) {
	for s != "" {
		before, after, found := strings.Cut(s, "${")
		if plain, escaped := strings.CutSuffix(before, "$"); found && escaped {
			parts, s = append(parts, Part{Text: plain + "${"}), after
			continue
		}
		if before != "" {
			parts = append(parts, Part{Text: before})
		}
		if !found {
			break
		}
		end := closingBrace(after)
		if end < 0 {
			return nil, errors.New(`a "${" is never closed`)
		}
		parts, s = append(parts, Part{Text: after[:end], IsCEL: true}), after[end+1:]
	}
	return parts, nil
}

// closingBrace returns the index of the } that ends an expression, or -1. It skips CEL maps and strings.
func closingBrace(s string) int {
	var quote byte
	for i, depth := 0, 0; i < len(s); i++ {
		switch c := s[i]; {
		case quote != 0 && c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

// Walk calls visit for each JSON token of a template. dynamic is true for a string value that
// contains "${", and never for a field name. path holds the field names and array indexes that lead
// to a value, and is valid only during the call.
func Walk(template jsontext.Value, visit func(token jsontext.Token, path []string, dynamic bool) error) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(template))
	var path []string // decoder.StackPointer would copy the whole path for each token
	for {
		depth := decoder.StackDepth()
		parent, position := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		isName := parent == '{' && position%2 == 0
		if isName {
			path = append(path[:depth-1], token.String())
		} else if parent == '[' {
			path = append(path[:depth-1], strconv.FormatInt(position, 10))
		}
		dynamic := token.Kind() == '"' && !isName && strings.Contains(token.String(), "${")
		if err := visit(token, path[:depth], dynamic); err != nil {
			return err
		}
	}
}

// Render evaluates a template, which may be any JSON value. A string that is a single ${expression}
// is replaced by the expression's value. Within a longer string, the value is inserted as text.
// Inserted values are never evaluated as templates themselves.
func Render(ctx context.Context, template jsontext.Value, variables Variables) (jsontext.Value, error) {
	return newWriter().render(ctx, template, variables)
}

// RenderKeepingDoubles is Render for a value that later expressions will read. It writes a whole double as
// 2.0, not 2. Otherwise the number would be read back as an int, and dividing it would drop the remainder.
func RenderKeepingDoubles(ctx context.Context, template jsontext.Value, variables Variables) (jsontext.Value, error) {
	w := newWriter()
	w.keepDoubles = true
	return w.render(ctx, template, variables)
}

func (w *writer) render(ctx context.Context, template jsontext.Value, variables Variables) (jsontext.Value, error) {
	meter := cost.NewMeter(ctx)
	err := Walk(template, func(token jsontext.Token, _ []string, dynamic bool) error {
		if !dynamic {
			return w.writeToken(token)
		}
		value, err := interpolate(ctx, meter, token.String(), variables)
		if err != nil {
			return err
		}
		return w.writeValue(value)
	})
	return w.result(), err
}

func interpolate(ctx context.Context, meter *cost.Meter, s string, variables Variables) (ref.Val, error) {
	parts, err := Split(s)
	if err != nil {
		return nil, err
	}
	if len(parts) == 1 && parts[0].IsCEL {
		return parts[0].evaluate(ctx, meter, variables)
	}
	var out strings.Builder
	for _, part := range parts {
		value, err := part.evaluate(ctx, meter, variables)
		if err != nil {
			return nil, err
		}
		encoded, err := encode(value)
		if err != nil {
			return nil, err
		}
		if out.WriteString(Text(encoded)); out.Len() > MaxValueBytes {
			return nil, errTooLarge
		}
	}
	return types.String(out.String()), nil
}

func (p Part) evaluate(ctx context.Context, meter *cost.Meter, variables Variables) (value ref.Val, err error) {
	if !p.IsCEL {
		return types.String(p.Text), nil
	}
	compiled, err := Compile(meter, p.Text)
	if err == nil {
		value, err = compiled.evaluate(ctx, variables)
	}
	if err != nil {
		return nil, fmt.Errorf("${%.80s}: %w", p.Text, err)
	}
	return value, nil
}

// Text formats a value for people: a string without its quotes, and anything else as JSON.
func Text(value jsontext.Value) string {
	if plain, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(plain)
	}
	return string(value)
}
