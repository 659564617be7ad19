package skill

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// The limits of the Agent Skills format, in characters.
const (
	maxNameLength          = 64
	maxDescriptionLength   = 1024
	maxCompatibilityLength = 500
)

const (
	maxFrontMatterBytes = 16 << 10
	maxRepairs          = 100 // limited because each repairYAML fix parses the front matter again
)

var (
	frontMatterStart = regexp.MustCompile(`\A\s*---[ \t]*\n`)
	frontMatterEnd   = regexp.MustCompile(`(?m)^---[ \t]*$`)
	// A name may also use scripts without case, such as Chinese.
	validName = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{Lm}\p{N}][\p{Ll}\p{Lo}\p{Lm}\p{N}\p{M}]*(-[\p{Ll}\p{Lo}\p{Lm}\p{N}\p{M}]+)*$`)
)

// splitFrontMatter separates a SKILL.md's front matter from its body. The front matter
// keeps its opening "---", so that line numbers in YAML errors match the file's.
func splitFrontMatter(document string) (front, body string, err error) {
	start := len(frontMatterStart.FindString(document))
	if start == 0 {
		return "", "", fault.Invalid("it must start with front matter: a line ---, a name and a description, and another line ---")
	}
	end := frontMatterEnd.FindStringIndex(document[start:])
	if end == nil {
		return "", "", fault.Invalid("its front matter has no closing line ---")
	}
	return document[:start+end[0]], document[start+end[1]:], nil
}

// parseFrontMatter reads the name and description in a SKILL.md. It ignores fields
// that the format does not define, since some clients use them.
func parseFrontMatter(document string) (name, description string, err error) {
	front, _, err := splitFrontMatter(document)
	if err != nil {
		return "", "", err
	}
	if len(front) > maxFrontMatterBytes {
		return "", "", fault.TooLarge("its front matter is larger than %d bytes", maxFrontMatterBytes)
	}
	root, err := parseYAML(front)
	if err != nil {
		return "", "", fault.Invalid(`its front matter is not valid YAML (%.200s); indent with spaces, and put quotes around a value that holds ": "`, err.Error())
	}
	fields, err := fieldsOf(root)
	if err != nil {
		return "", "", err
	}
	name, nameErr := fields.text("name", maxNameLength)
	description, descriptionErr := fields.text("description", maxDescriptionLength)
	_, compatibilityErr := fields.text("compatibility", maxCompatibilityLength)
	switch err := cmp.Or(nameErr, descriptionErr, compatibilityErr); {
	case err != nil:
		return "", "", err
	case name == "":
		return "", "", fault.Invalid("its front matter has no name")
	case !validName.MatchString(name):
		return "", "", fault.Invalid("the name %q must be small letters and digits, with single hyphens between them", name)
	case description == "":
		return "", "", fault.Invalid("its front matter has no description")
	}
	return name, description, nil
}

// parseYAML parses into a yaml.Node, so that aliases stay unexpanded and scalars keep their text. After a
// syntax error that repairYAML can fix, it parses again.
func parseYAML(front string) (root yaml.Node, err error) {
	for repairs := 0; ; repairs++ {
		err = yaml.Unmarshal([]byte(front), &root)
		failure, ok := errors.AsType[*yaml.LoadError](err)
		if !ok || failure.Stage != yaml.ScannerStage {
			return root, err
		}
		if front, ok = repairYAML(front, failure); !ok || repairs == maxRepairs {
			failure.Mark = cmp.Or(failure.ContextMark, failure.Mark) // report an unclosed quote where it opens
			return root, err
		}
	}
}

// repairYAML fixes the syntax error that failure points to, if it is one of three that lenient YAML parsers accept.
func repairYAML(front string, failure *yaml.LoadError) (repaired string, ok bool) {
	runes := []rune(front)
	at := min(failure.Mark.Index, len(runes))
	before, rest := string(runes[:at]), string(runes[at:])
	switch {
	case strings.HasPrefix(rest, `\'`) && strings.Contains(failure.Message, "unknown escape"): // "it\'s"
		return before + rest[1:], true
	case strings.Contains(failure.Message, "comment without preceding whitespace"): // "text"# comment
		return before + " " + rest, true
	case strings.HasPrefix(rest, "-") && strings.Contains(failure.Message, "cannot start any token"): // [file, -]
		return before + `"-"` + rest[1:], true
	}
	return "", false
}

type fields map[string]*yaml.Node

func fieldsOf(root yaml.Node) (fields, error) {
	if len(root.Content) == 0 || root.Content[0].Kind != yaml.MappingNode {
		return nil, fault.Invalid(`its front matter must be lines such as "name: my-skill" and "description: What it does"`)
	}
	found := fields{}
	for pairs := root.Content[0].Content; len(pairs) >= 2; pairs = pairs[2:] {
		key, value := pairs[0], pairs[1]
		if found[key.Value] != nil {
			return nil, fault.Invalid("line %d gives %.100q a second time", key.Line, key.Value)
		}
		found[key.Value] = cmp.Or(value.Alias, value)
	}
	return found, nil
}

// text returns a field as one line, which is empty if the field is absent.
func (f fields) text(key string, limit int) (string, error) {
	node := f[key]
	if node == nil || node.ShortTag() == "!!null" {
		return "", nil
	}
	value := norm.NFC.String(strings.Join(strings.Fields(node.Value), " "))
	switch {
	case node.Kind != yaml.ScalarNode:
		return "", fault.Invalid("the %s on line %d must be text; put quotes around it", key, node.Line)
	case utf8.RuneCountInString(value) > limit:
		return "", fault.Invalid("the %s has %d characters, and may have %d", key, utf8.RuneCountInString(value), limit)
	}
	return value, text.CheckLine("the "+key, value, limit)
}
