package mcpclient

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestAnObjectWithTooManyChangesIsOneDifference(t *testing.T) {
	object := func(name string, fields, value int) jsontext.Value {
		var members []string
		for i := range fields {
			members = append(members, fmt.Sprintf(`"f%d":%d`, i, value))
		}
		return fmt.Appendf(nil, `{"schema":{%q:{%s}}}`, name, strings.Join(members, ","))
	}
	for _, c := range []struct {
		name   string
		fields int
		paths  string
	}{
		{"few", 2, "[/schema/few/f0 /schema/few/f1]"},
		{"many", 5000, "[/schema/many]"},
		{"large", 100_000, "[]"},
		{strings.Repeat("long", 10_000), 50, "[/schema]"},
	} {
		var paths []string
		for _, found := range diffJSON("", 0, object(c.name, c.fields, 1), object(c.name, c.fields, 2)) {
			paths = append(paths, found.Path)
		}
		assert.Prints(t, "the paths", paths, c.paths)
	}
}
