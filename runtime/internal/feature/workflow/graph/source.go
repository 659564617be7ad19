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
	errEmpty            = errors.New("the definition is empty")
	errTooLarge         = fmt.Errorf("the definition is larger than %d KiB", MaxBytes>>10)
	errExpandedTooLarge = fmt.Errorf("as JSON, with its aliases written out, %w", errTooLarge)
	errTooDeep          = fmt.Errorf("the definition is nested deeper than %d levels", MaxDepth)
)

// A syntaxError reports malformed JSON or YAML, with its line and a suggested fix.
type syntaxError struct {
	line         int
	message, fix string
}

func (e *syntaxError) Error() string { return e.message }

func sourceProblem(err error) Problem {
	problem := Problem{Place: "definition", Message: text.Truncate(err.Error(), 500), Fix: fmt.Sprintf("send one JSON or YAML object of at most %d KiB", MaxBytes>>10)}
	if syntax, ok := errors.AsType[*syntaxError](err); ok {
		problem.Line, problem.Fix = syntax.line, syntax.fix
	}
	return problem
}

// readSource takes a definition as a JSON object, or as a string of JSON or YAML. It returns the
// text to show to people, and the definition as compact JSON.
func readSource(definition jsontext.Value) (source string, compact jsontext.Value, err error) {
	if source, err = text.Normalize("the definition", expression.Text(definition)); err != nil {
		return "", nil, err
	}
	switch trimmed := strings.TrimSpace(source); {
	case len(source) > MaxBytes:
		return "", nil, errTooLarge
	case trimmed == "":
		return "", nil, errEmpty
	case trimmed[0] == '{':
		compact, err = compactJSON(source)
	default:
		compact, err = yamlToJSON(source)
	}
	if err != nil || definition.Kind() == '"' {
		return source, compact, err
	}
	// The definition came as an object, not as text. Indent it, so that people can diff versions by line.
	if indented := compact.Clone(); indented.Indent(jsontext.WithIndent("  ")) == nil && len(indented) <= MaxBytes {
		source = string(indented)
	}
	return source, compact, nil
}

func compactJSON(source string) (jsontext.Value, error) {
	compact := jsontext.Value(source)
	err := compact.Format()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + strings.Count(source[:min(int(syntax.ByteOffset), len(source))], "\n")
		return nil, &syntaxError{line, "malformed JSON: " + syntax.Err.Error(), "write JSON without comments or trailing commas, or YAML that does not begin with {"}
	}
	return compact, expression.Walk(compact, func(token jsontext.Token, path []string, _ bool) error {
		if len(path) >= MaxDepth && (token.Kind() == '{' || token.Kind() == '[') {
			return errTooDeep
		}
		return nil
	})
}

// maxYAMLIndicators limits the number of values in YAML, since the parser uses over a kilobyte for each.
const maxYAMLIndicators = 40_000

// tagDirective matches YAML's %TAG, whose prefix the parser would copy into every value that uses it.
var tagDirective = regexp.MustCompile(`(^|[\n\r\x{85}\x{2028}\x{2029}])\x{FEFF}*%TAG\s`)

func yamlToJSON(source string) (jsontext.Value, error) {
	if tagDirective.MatchString(source) {
		return nil, errors.New("YAML's %TAG directive is not supported")
	}
	indicators := 0
	for _, indicator := range ",:-?[{" { // every nested value needs one of these characters
		indicators += strings.Count(source, string(indicator))
	}
	if indicators > maxYAMLIndicators {
		return nil, fmt.Errorf("as YAML it may hold %d of the characters , : - ? [ and {, and it has %d; write it as JSON", maxYAMLIndicators, indicators)
	}
	var document, extra yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(source))
	err := decoder.Decode(&document)
	if malformed, ok := errors.AsType[*yaml.LoadError](err); ok {
		return nil, &syntaxError{malformed.Mark.Line, "malformed YAML: " + malformed.Message, yamlFix(source)}
	} else if errors.Is(err, io.EOF) {
		return nil, errEmpty
	} else if err != nil {
		return nil, err
	}
	for err := decoder.Decode(&extra); !errors.Is(err, io.EOF); err = decoder.Decode(&extra) {
		if err != nil || extra.Content[0].ShortTag() != "!!null" {
			return nil, errors.New("the text goes on after its first YAML document")
		}
	}
	var compact bytes.Buffer
	if err := writeYAML(jsontext.NewEncoder(&compact), document.Content[0]); err != nil {
		return nil, err
	}
	if compact.Len() > MaxBytes {
		return nil, errExpandedTooLarge
	}
	return bytes.TrimSpace(compact.Bytes()), nil
}

// yamlFix suggests a fix for the likeliest cause of a YAML error, which the parser's message seldom names.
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

// writeYAML writes a YAML node as JSON. It expands aliases as it goes, so the limits on size and
// depth also stop aliases that grow exponentially or refer to themselves.
func writeYAML(enc *jsontext.Encoder, node *yaml.Node) error {
	switch {
	case enc.OutputOffset() > MaxBytes:
		return errExpandedTooLarge
	case node.Kind == yaml.AliasNode:
		return writeYAML(enc, node.Alias)
	case node.Kind == yaml.ScalarNode:
		return writeScalar(enc, node)
	case enc.StackDepth() >= MaxDepth:
		return errTooDeep
	}
	begin, end := jsontext.BeginArray, jsontext.EndArray
	if node.Kind == yaml.MappingNode {
		begin, end = jsontext.BeginObject, jsontext.EndObject
	}
	if err := enc.WriteToken(begin); err != nil {
		return err
	}
	for i, child := range node.Content {
		write := writeYAML
		if node.Kind == yaml.MappingNode && i%2 == 0 { // keys and values alternate
			write = writeKey
		}
		if err := write(enc, child); err != nil {
			return err
		}
	}
	return enc.WriteToken(end)
}

func writeKey(enc *jsontext.Encoder, key *yaml.Node) error {
	switch {
	case key.Kind != yaml.ScalarNode:
		return &syntaxError{key.Line, "a key is not plain text", "write an expression as ${...}, not {{...}}"}
	case key.ShortTag() == "!!merge":
		return &syntaxError{key.Line, "merge keys (<<) are not supported", "write the fields out"}
	case enc.WriteToken(jsontext.String(key.Value)) != nil:
		return &syntaxError{key.Line, fmt.Sprintf("duplicate key %q", key.Value), "keep one"}
	}
	return nil
}

func writeScalar(enc *jsontext.Encoder, node *yaml.Node) error {
	switch tag := node.ShortTag(); tag {
	case "!!str", "!!timestamp":
		return enc.WriteToken(jsontext.String(node.Value))
	case "!!null":
		return enc.WriteToken(jsontext.Null)
	case "!!bool":
		return enc.WriteToken(jsontext.Bool(strings.EqualFold(node.Value, True)))
	case "!!int", "!!float":
		// Accept only JSON's number syntax. YAML would read the postal code 01234 as octal.
		if number := jsontext.Value(node.Value); number.Kind() != '0' || enc.WriteValue(number) != nil {
			return &syntaxError{node.Line, node.Value + " is ambiguous", "quote it, or write it as a plain decimal number"}
		}
		return nil
	default:
		return &syntaxError{node.Line, "the tag " + tag + " is not supported", "quote a value that begins with !"}
	}
}
