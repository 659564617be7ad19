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

func TestANumberIsADoubleHoweverItsSchemaDeclaresIt(t *testing.T) {
	const variants = "{oneOf: [{properties: {kind: {const: price}, n: {type: number}}}, {properties: {kind: {const: count}, n: {type: integer}}}]}"
	const conditional = "{if: {required: [exact]}, then: {properties: {n: {type: integer}}}, else: {properties: {n: {type: number}}}}"
	for _, c := range []struct{ draft, schema, given, want string }{
		{schema: "{anyOf: [{type: number}, {type: 'null'}]}", given: `10`, want: `10.0`},
		{schema: "{anyOf: [{type: integer}, {type: number}]}", given: `10`, want: `10`},
		{schema: "{allOf: [{minimum: 0}, {$ref: '#/properties/price'}]}", given: `10`, want: `10.0`},
		{schema: "{anyOf: [{type: 'null'}, {items: {$ref: '#/properties/price'}}]}", given: `[1,2.5]`, want: `[1.0,2.5]`},
		{schema: "{not: {type: number, minimum: 5}}", given: `1`, want: `1`},
		{schema: "{properties: {a: {items: {type: number}}, b: {}}, unevaluatedProperties: {type: number}}", given: `{"a":[1],"b":2,"c":3}`, want: `{"a":[1.0],"b":2,"c":3.0}`},
		{schema: "{type: integer, allOf: [{$ref: '#/properties/price'}]}", given: `10`, want: `10`},
		{schema: "{allOf: [{$ref: '#/properties/price'}, {type: integer}]}", given: `10`, want: `10`},
		{schema: "{if: {properties: {n: {type: number, minimum: 100}}}, then: {required: [n]}}", given: `{"n":150}`, want: `{"n":150}`},
		{schema: "{type: number, if: {type: integer}, then: {minimum: 1}}", given: `10`, want: `10.0`},
		{schema: "{items: {type: number}, contains: {type: integer}}", given: `[1,2.5]`, want: `[1.0,2.5]`},
		{schema: variants, given: `{"kind":"price","n":3}`, want: `{"kind":"price","n":3.0}`},
		{schema: variants, given: `{"kind":"count","n":3}`, want: `{"kind":"count","n":3}`},
		{schema: conditional, given: `{"n":3}`, want: `{"n":3.0}`},
		{schema: conditional, given: `{"exact":true,"n":3}`, want: `{"exact":true,"n":3}`},
		{schema: "{prefixItems: [{type: integer}], items: {type: number}}", given: `[1,2]`, want: `[1,2.0]`},
		{draft: asDraft4 + ", ", schema: "{items: [{type: number}], additionalItems: {type: integer}}", given: `[1,2]`, want: `[1.0,2]`},
		{schema: "{patternProperties: {'^n_': {type: integer}, '^p_': {type: number}}, additionalProperties: {type: number}}", given: `{"n_a":1,"p_a":2,"z":3}`, want: `{"n_a":1,"p_a":2.0,"z":3.0}`},
	} {
		g := valid(t, withInput(c.draft+"properties: {price: {type: number}, x: "+c.schema+"}"))
		assert.Equal(t, c.schema, string(assert.Must(g.CheckInput(t.Context(), []byte(`{"x":`+c.given+`}`)))), `{"x":`+c.want+`}`)
	}
}
