package text

import (
	"strings"

	"github.com/tailscale/hujson"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// maxBrackets limits the parser's recursion depth, because the parser has no limit of its own.
const maxBrackets = 20_000

// ParseCommentedJSON parses a JSON file that may have comments and trailing commas. Errors refer to
// the file as name, and never quote its content.
func ParseCommentedJSON(name string, file []byte) (hujson.Value, error) {
	content, err := Decode(name, file)
	if err != nil {
		return hujson.Value{}, err
	}
	if strings.Count(content, "{")+strings.Count(content, "[") > maxBrackets {
		return hujson.Value{}, fault.Invalid("%s has more than %d objects and lists", name, maxBrackets)
	}
	// The added newline ends a comment on the file's last line.
	root, err := hujson.Parse([]byte(content + "\n"))
	if err != nil {
		// Keep only the position. The rest of the error quotes the file, which may contain a secret.
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return root, fault.Invalid("%s is not valid JSON at %s", name, position)
	}
	return root, nil
}
