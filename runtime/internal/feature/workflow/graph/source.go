package graph

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/expression"
)

var (
	errEmpty    = errors.New("the definition is empty")
	errTooLarge = fmt.Errorf("the definition is larger than %d KiB", MaxBytes>>10)
	errExpands  = fmt.Errorf("as JSON, with its aliases written out, %w", errTooLarge)
	errTooDeep  = fmt.Errorf("the definition is nested deeper than %d levels", MaxDepth)
)

// A syntaxError is text that cannot be read as a definition at all.
type syntaxError struct {
	line         int
	message, fix string
}

func (e *syntaxError) Error() string { return e.message }

func unreadable(err error) Problem {
	problem := Problem{Place: "definition", Message: text.Clip(err.Error(), 500), Fix: fmt.Sprintf("send one JSON or YAML object of at most %d KiB", MaxBytes>>10)}
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		problem.Line, problem.Fix = syntax.line, syntax.fix
	}
	return problem
}

// read takes a definition that is an object, or a string of JSON or YAML, and
// returns its text and its compact JSON.
func read(definition jsontext.Value) (source string, compact jsontext.Value, err error) {
	if source, err = text.Normalize("the definition", expression.Text(definition)); err != nil {
		return "", nil, err
	}
	switch trimmed := strings.TrimSpace(source); {
	case len(source) > MaxBytes:
		return "", nil, errTooLarge
	case trimmed == "":
		return "", nil, errEmpty
	case trimmed[0] == '{':
		compact, err = fromJSON(source)
	default:
		compact, err = fromYAML(source)
	}
	if err != nil || definition.Kind() == '"' {
		return source, compact, err
	}
	// An object has no layout of its own, and people compare versions by line.
	if indented := compact.Clone(); indented.Indent(jsontext.WithIndent("  ")) == nil && len(indented) <= MaxBytes {
		source = string(indented)
	}
	return source, compact, nil
}

func fromJSON(source string) (jsontext.Value, error) {
	compact := jsontext.Value(source)
	err := compact.Format()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + strings.Count(source[:min(int(syntax.ByteOffset), len(source))], "\n")
		return nil, &syntaxError{line, "malformed JSON: " + syntax.Err.Error(), "write JSON without comments or trailing commas, or YAML that does not begin with {"}
	}
	depth := 0
	return compact, expression.Walk(compact, func(token jsontext.Token, _ []string, _ bool) error {
		switch token.Kind() {
		case '{', '[':
			if depth++; depth > MaxDepth {
				return errTooDeep
			}
		case '}', ']':
			depth--
		}
		return nil
	})
}

// maxYAMLMarks bounds the values in YAML, since its parser takes over a kilobyte for each.
const maxYAMLMarks = 40_000

// tagDirective declares a prefix, which the parser would copy into every value that uses it.
var tagDirective = regexp.MustCompile(`(^|[\n\r\x{85}\x{2028}\x{2029}])\x{FEFF}*%TAG\s`)

func fromYAML(source string) (jsontext.Value, error) {
	if tagDirective.MatchString(source) {
		return nil, errors.New("YAML's %TAG directive is not supported")
	}
	marks := 0
	for _, mark := range ",:-?[{" { // one of these comes with every value
		marks += strings.Count(source, string(mark))
	}
	if marks > maxYAMLMarks {
		return nil, fmt.Errorf("as YAML it may hold %d of the characters , : - ? [ and {, and it has %d; write it as JSON", maxYAMLMarks, marks)
	}
	var document, another yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(source))
	err := decoder.Decode(&document)
	if malformed, ok := errors.AsType[*yaml.LoadError](err); ok {
		return nil, &syntaxError{malformed.Mark.Line, "malformed YAML: " + malformed.Message, yamlFix(source)}
	} else if errors.Is(err, io.EOF) {
		return nil, errEmpty
	} else if err != nil {
		return nil, err
	}
	for err := decoder.Decode(&another); !errors.Is(err, io.EOF); err = decoder.Decode(&another) {
		if err != nil || another.Content[0].ShortTag() != "!!null" {
			return nil, errors.New("the text goes on after its first YAML document")
		}
	}
	var compact bytes.Buffer
	if err := writeYAML(jsontext.NewEncoder(&compact), document.Content[0]); err != nil {
		return nil, err
	}
	if compact.Len() > MaxBytes {
		return nil, errExpands
	}
	return bytes.TrimSpace(compact.Bytes()), nil
}

// yamlFix names the likeliest cause, since the parser's own words seldom do.
func yamlFix(source string) string {
	switch trimmed := strings.TrimSpace(source); {
	case strings.HasPrefix(trimmed, "```"):
		return "remove the Markdown fence (```) around it"
	case strings.HasPrefix(trimmed, "//"), strings.HasPrefix(trimmed, "/*"):
		return "remove the comment: JSON has none, and YAML's begin with #"
	case strings.Contains(source, ":\u00a0"), strings.Contains(source, "\n\u00a0"):
		return "replace the no-break spaces, as copied from a web page, with ordinary ones"
	}
	return `indent with spaces, and quote a value that holds ": ", or that holds ${...} within { } or [ ]`
}

// writeYAML follows aliases as it writes, so the limits on size and depth also
// stop an alias that multiplies or holds itself.
func writeYAML(to *jsontext.Encoder, node *yaml.Node) error {
	switch {
	case to.OutputOffset() > MaxBytes:
		return errExpands
	case node.Kind == yaml.AliasNode:
		return writeYAML(to, node.Alias)
	case node.Kind == yaml.ScalarNode:
		return writeScalar(to, node)
	case to.StackDepth() >= MaxDepth:
		return errTooDeep
	}
	begin, end, write := jsontext.BeginArray, jsontext.EndArray, []func(*jsontext.Encoder, *yaml.Node) error{writeYAML}
	if node.Kind == yaml.MappingNode {
		begin, end, write = jsontext.BeginObject, jsontext.EndObject, []func(*jsontext.Encoder, *yaml.Node) error{writeKey, writeYAML}
	}
	if err := to.WriteToken(begin); err != nil {
		return err
	}
	for i, child := range node.Content {
		if err := write[i%len(write)](to, child); err != nil {
			return err
		}
	}
	return to.WriteToken(end)
}

func writeKey(to *jsontext.Encoder, key *yaml.Node) error {
	switch {
	case key.Kind != yaml.ScalarNode:
		return &syntaxError{key.Line, "a key is not plain text", "write an expression as ${...}, not {{...}}"}
	case key.ShortTag() == "!!merge":
		return &syntaxError{key.Line, "merge keys (<<) are not supported", "write the fields out"}
	case to.WriteToken(jsontext.String(key.Value)) != nil:
		return &syntaxError{key.Line, fmt.Sprintf("duplicate key %q", key.Value), "keep one"}
	}
	return nil
}

func writeScalar(to *jsontext.Encoder, node *yaml.Node) error {
	switch tag := node.ShortTag(); tag {
	case "!!str", "!!timestamp":
		return to.WriteToken(jsontext.String(node.Value))
	case "!!null":
		return to.WriteToken(jsontext.Null)
	case "!!bool":
		return to.WriteToken(jsontext.Bool(strings.EqualFold(node.Value, True)))
	case "!!int", "!!float":
		// YAML would read the postal code 01234 as octal.
		if number := jsontext.Value(node.Value); number.Kind() != '0' || to.WriteValue(number) != nil {
			return &syntaxError{node.Line, node.Value + " is ambiguous", "quote it, or write it as a plain decimal number"}
		}
		return nil
	default:
		return &syntaxError{node.Line, "the tag " + tag + " is not supported", "quote a value that begins with !"}
	}
}
