package outside

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// An example is a shell command in the docs that runs curl.
type example struct {
	line    int
	command string
	status  string // empty for any 2xx
}

var (
	runsCurl      = regexp.MustCompile(`(^|[\s(|;&])curl\s`)
	statusComment = regexp.MustCompile(`^#\s*([1-5]\d\d)\b`)
	inlineCurl    = regexp.MustCompile("`(curl [^`]*://[^`]*)`")
	// unfinished matches a command that ends in a continuation or inside quotes.
	unfinished = regexp.MustCompile(`(?s)^(?:[^'"\\#]|\\.|#[^\n]*\n|'[^']*'|"(?:[^"\\]|\\.)*")*(?:\\|\|\s*|&&\s*|'[^']*|"(?:[^"\\]|\\.)*\\?)$`)
)

// findExamples returns a Markdown page's examples, in order.
func findExamples(page string) (examples []example) {
	var current example
	fenced := false
	for i, line := range strings.Split(page, "\n") {
		trimmed := strings.TrimSpace(line)
		switch {
		case strings.HasPrefix(trimmed, "```"):
			if runsCurl.MatchString(current.command) { // keep an unfinished command, so that the shell reports it
				examples = append(examples, current)
			}
			fenced, current = !fenced, example{}
		case !fenced:
			for _, match := range inlineCurl.FindAllStringSubmatch(line, -1) {
				examples = append(examples, example{line: i + 1, command: match[1]})
			}
		case current.command == "" && strings.HasPrefix(trimmed, "#"):
			if match := statusComment.FindStringSubmatch(trimmed); match != nil {
				current.status = match[1]
			}
		default:
			if current.command == "" {
				current.line, current.command = i+1, strings.TrimPrefix(trimmed, "$ ")
			} else {
				current.command += "\n" + line
			}
			isCurl := runsCurl.MatchString(current.command)
			if isCurl && unfinished.MatchString(current.command) || strings.HasSuffix(line, `\`) || strings.HasSuffix(line, "|") {
				continue
			}
			if isCurl {
				examples = append(examples, current)
			}
			current = example{}
		}
	}
	return examples
}

func TestFindExamples(t *testing.T) {
	page := strings.ReplaceAll(`Install curl, then run ~curl http://a~.
~~~sh
dewee up \
  --quickstart
# 401, as it's
# without a token
curl http://b \
  -d '{"it":
"spans"}' # it's done

# 404
echo it isn't one
ID=$(curl http://c |
  jq -r .id)
~~~`, "~", "`")
	want := []example{
		{1, "curl http://a", ""},
		{7, "curl http://b \\\n  -d '{\"it\":\n\"spans\"}' # it's done", "401"},
		{13, "ID=$(curl http://c |\n  jq -r .id)", ""},
	}
	if got := findExamples(page); !slices.Equal(got, want) {
		t.Errorf("got %#v", got)
	}
}
