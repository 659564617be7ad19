package graph

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxLocatedValues is the size past which problems get no lines. Finding them means
// parsing the source again, which takes about a kilobyte for each value.
const maxLocatedValues = 20_000

var (
	// JSON is YAML but for its surrogate escapes, whose values do not matter here.
	withoutSurrogates = strings.NewReplacer(`\ud`, `\u0`, `\uD`, `\u0`)
	dotted            = strings.NewReplacer("[", ".", "]", "")
)

// locate gives each problem its line in the source, and puts them in that order.
func (list Problems) locate(source string) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(withoutSurrogates.Replace(source)), &document) != nil || len(document.Content) == 0 {
		return
	}
	root := document.Content[0]
	for i := range list {
		list[i].Line = lineOf(root, dotted.Replace(list[i].Place)+".", root.Line)
	}
	slices.SortStableFunc(list, func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
}

// lineOf follows a place as far as it goes, so that a missing field gets the
// line of what should hold it.
func lineOf(node *yaml.Node, place string, reached int) int {
	for i, child := range node.Content {
		name, line := strconv.Itoa(i), child.Line
		if node.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			name, line = node.Content[i-1].Value, node.Content[i-1].Line
		}
		if rest, found := strings.CutPrefix(place, name+"."); found {
			return lineOf(child, rest, line)
		}
	}
	return reached
}
