package graph

import (
	"fmt"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

const asDraft4 = "$schema: 'http://json-schema.org/draft-04/schema#'"

func withInput(fields string) string {
	return withNode("type: transform, value: 1") + "input: {type: object, " + fields + "}"
}

// Below a nested id, a reference resolves to the inner definitions, but the size check counts the outer ones.
func TestAnInnerIDCannotHideReferencesThatFanOut(t *testing.T) {
	outer, inner := "d40: {}", "d40: {}"
	for i := range 40 {
		outer += fmt.Sprintf(", d%d: {}", i)
		inner += fmt.Sprintf(", d%d: {allOf: [{$ref: '#/definitions/d%d'}, {$ref: '#/definitions/d%[2]d'}]}", i, i+1)
	}
	for _, c := range []struct{ top, below string }{
		{"title: a", "$id: inner"}, {asDraft4, "id: inner"}, {"title: a", asDraft4 + ", id: inner"},
	} {
		_, problems := checkText(withInput(fmt.Sprintf(
			"%s, definitions: {%s}, allOf: [{%s, definitions: {%s}, allOf: [{$ref: '#/definitions/d0'}]}]", c.top, outer, c.below, inner)))
		assert.Contains(t, fmt.Sprint(problems), "id is not supported here")
	}
	valid(t, withInput(asDraft4+", id: top, properties: {id: {type: string}}"))
	valid(t, withInput("properties: {item: {default: {id: a}}}"))
}

func TestNumbersInAListAreDoublesInEveryDraft(t *testing.T) {
	for _, draft := range []string{"title: a", asDraft4, "$schema: 'http://json-schema.org/draft-07/schema#'"} {
		g := valid(t, withInput(draft+", properties: {prices: {type: array, items: {type: number}}}"))
		assert.Equal(t, draft, string(assert.Must(g.CheckInput(t.Context(), []byte(`{"prices": [10]}`)))), `{"prices":[10.0]}`)
	}
}
