package connection

import (
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestADefinitionHasOneSpelling(t *testing.T) {
	tool := assert.Must(ParseTool([]byte(`{"title": "T", "name": "n", "_meta": {}, "outputSchema": {"b": 1.0, "a": "\u0041<\u2028"},
		"inputSchema": {"type": "object", "properties": {"z": {}, "y": {}}}, "description": "\u00e9&", "annotations": {"b": 1, "a": 2}}`)))
	const want = `{"annotations":{"a":2,"b":1},"description":"é&","inputSchema":{"properties":{"y":{},"z":{}},"type":"object"},` +
		`"name":"n","outputSchema":{"a":"A<` + "\u2028" + `","b":1.0},"title":"T"}`
	assert.Equal(t, "the definition", string(tool.Definition()), want)
	assert.Equal(t, "its size", tool.Size, len(want))
}
