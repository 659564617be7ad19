package mcpclient

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestAToolsSchemaIsParsedOnlyIfThatIsCheap(t *testing.T) {
	assert.Prints(t, "an ordinary schema's arguments", parseSchema(jsontext.Value(`{"required":["title"]}`)).Required, "[title]")
	for name, part := range map[string]string{
		"many parts":   `{"anyOf":[` + strings.Repeat("{},", 20_000) + `{}]}`,
		"deep nesting": strings.Repeat(`{"not":`, 700) + "{}" + strings.Repeat("}", 700),
	} {
		assert.AllocatesUnder(t, name, 5, func() {
			schema := parseSchema(jsontext.Value(`{"properties":{"a":` + part + `}}`))
			assert.Equal(t, name+": properties that were parsed", len(schema.Properties), 0)
		})
	}
}
