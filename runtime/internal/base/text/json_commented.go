package text

import (
	"strings"

	"github.com/tailscale/hujson"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// maxBrackets bounds the depth of the parser's recursion, which has no bound of its own.
const maxBrackets = 20_000

// ParseCommentedJSON reads a JSON file that may have comments and trailing
// commas. An error calls the file by the given name, and quotes none of it.
func ParseCommentedJSON(name string, file []byte) (hujson.Value, error) {
	content, err := Decode(name, file)
	if err != nil {
		return hujson.Value{}, err
	}
	if strings.Count(content, "{")+strings.Count(content, "[") > maxBrackets {
		return hujson.Value{}, fault.Invalid("%s has more than %d objects and lists", name, maxBrackets)
	}
	// The added line end closes a comment on the last line.
	root, err := hujson.Parse([]byte(content + "\n"))
	if err != nil {
		// Past the position, the parser quotes the file, which may hold a secret.
		position, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "hujson: "), ":")
		return root, fault.Invalid("%s is not valid JSON at %s", name, position)
	}
	return root, nil
}
