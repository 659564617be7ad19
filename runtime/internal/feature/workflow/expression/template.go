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

// Split cuts a string at each ${expression}. "$${" stands for a plain "${".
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

// closingBrace finds the end of an expression, passing over its maps and strings.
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

// Walk calls visit with each token of a template. If the token is a string that
// holds expressions, dynamic is true and path leads to it, by names and positions.
// The names of fields never hold any. The path is valid only during the call.
func Walk(template jsontext.Value, visit func(token jsontext.Token, path []string, dynamic bool) error) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(template))
	var path []string // the decoder's own pointer would copy every name each time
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

// Render fills in a template, which is any JSON value. A string that is one
// ${expression} becomes that value; within longer text, the value is written
// out. What is filled in is never read as a template again.
func Render(ctx context.Context, template jsontext.Value, variables Variables) (jsontext.Value, error) {
	return newWriter().render(ctx, template, variables)
}

// Compute is Render for a value that later expressions will read. A double that
// happens to be whole stays a double, or dividing it would drop the remainder.
func Compute(ctx context.Context, template jsontext.Value, variables Variables) (jsontext.Value, error) {
	w := newWriter()
	w.keepDoubles = true
	return w.render(ctx, template, variables)
}

func (w *writer) render(ctx context.Context, template jsontext.Value, variables Variables) (jsontext.Value, error) {
	meter := cost.NewMeter(ctx)
	err := Walk(template, func(token jsontext.Token, _ []string, dynamic bool) error {
		if !dynamic {
			return w.token(token)
		}
		value, err := fill(ctx, meter, token.String(), variables)
		if err != nil {
			return err
		}
		return w.value(value)
	})
	return w.result(), err
}

func fill(ctx context.Context, meter *cost.Meter, s string, variables Variables) (ref.Val, error) {
	parts, err := Split(s)
	if err != nil {
		return nil, err
	}
	if len(parts) == 1 && parts[0].IsCEL {
		return parts[0].value(ctx, meter, variables)
	}
	var filled strings.Builder
	for _, part := range parts {
		value, err := part.value(ctx, meter, variables)
		if err != nil {
			return nil, err
		}
		encoded, err := encode(value)
		if err != nil {
			return nil, err
		}
		if filled.WriteString(Text(encoded)); filled.Len() > MaxValueBytes {
			return nil, errTooLarge
		}
	}
	return types.String(filled.String()), nil
}

func (p Part) value(ctx context.Context, meter *cost.Meter, variables Variables) (value ref.Val, err error) {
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

// Text writes a value for people: a string as it is, anything else as JSON.
func Text(value jsontext.Value) string {
	if plain, err := jsontext.AppendUnquote(nil, value); err == nil {
		return string(plain)
	}
	return string(value)
}
