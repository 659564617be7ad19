package text

import (
	"fmt"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestJSONLimits(t *testing.T) {
	zeros := func(count int) string { return "[" + strings.Repeat("0,", count-1) + "0]" }
	named := func(length int) string { return `{"` + strings.Repeat("x", length) + `":0}` }
	for _, c := range []struct{ json, want string }{
		{zeros(MaxJSONValues - 1), "<nil>"}, // the array counts too
		{zeros(MaxJSONValues), "the JSON holds more than 100000 values; send less at a time"},
		{named(1024), "<nil>"},
		{named(1025), "a name in the JSON is longer than 1024 bytes"},
		{`{"a":"` + strings.Repeat("x", 2000) + `","b":["` + strings.Repeat("x", 2000) + `"]}`, "<nil>"},
		{"[" + strings.Repeat(named(1000)+",", 4200) + "0]", "the names in the JSON take more than 4 MiB; send less at a time"},
		{`{"a":"` + strings.Repeat("x", 24<<20+1) + `"}`, `"a" takes more than 24 MiB of JSON`},
		{`{"a":"\\u0000"}`, "<nil>"},
		{`{"a":"\\\u0000"}`, `"a" holds a NUL character`},
	} {
		var value any
		assert.Equal(t, fmt.Sprintf("%.40s", c.json), fmt.Sprint(UnmarshalJSON([]byte(c.json), &value)), c.want)
	}
}
