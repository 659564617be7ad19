package expression

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
)

func render(t *testing.T, template, input string) (string, error) {
	t.Helper()
	decoded, err := Decode(jsontext.Value(input))
	if err != nil {
		t.Fatal(err)
	}
	value, err := Render(t.Context(), jsontext.Value(template), Variables{Input: decoded})
	return string(value), err
}

func TestTemplates(t *testing.T) {
	const input = `{"n": 3, "half": 0.5, "id": 9007199254740993, "name": "Zoë \"Z\"", "tags": ["a", "b"], "sly": "${1 + 1}"}`
	for template, want := range map[string]string{
		`"${input.n + 1}"`:                                        `4`,
		`"${input.n > input.half}"`:                               `true`,
		`"${input.id}"`:                                           `9007199254740993`,
		`"${input.name} has ${input.tags}"`:                       `"Zoë \"Z\" has [\"a\",\"b\"]"`,
		`{"${input.n}": ["${input.n}", 1.50, null]}`:              `{"${input.n}":[3,1.50,null]}`,
		`"${ {'b': '}', 'a': input.n} }"`:                         `{"a":3,"b":"}"}`,
		`"$${HOME} costs $5"`:                                     `"${HOME} costs $5"`,
		`"is ${input.sly}"`:                                       `"is ${1 + 1}"`,
		`"${input.?absent.orValue('none')}"`:                      `"none"`,
		`"${input.?absent}"`:                                      `null`,
		`"${input.tags.map(t, t.upperAscii()).join('-')}"`:        `"A-B"`,
		`"${input.tags.transformMap(i, t, i).size()}"`:            `2`,
		`"${cel.bind(n, input.n, [n].exists(m, m == n))}"`:        `true`,
		`"${input.?name.optMap(s, s.replace('Z', 'z'))}"`:         `"zoë \"z\""`,
		`"${timestamp('2030-01-02T03:04:05Z') + duration('1h')}"`: `"2030-01-02T04:04:05Z"`,
	} {
		if got, err := render(t, template, input); err != nil || got != want {
			t.Errorf("%s gave %s, %v; want %s", template, got, err, want)
		}
	}
}

func TestFailuresNameTheirCause(t *testing.T) {
	for template, want := range map[string]string{
		`"${input.absent}"`: "${input.absent}: no such key: absent",
		`"${1.0 / 0.0}"`:    "JSON cannot hold",
		`"${ {1: 2} }"`:     "keys are not strings",
		`"${b'x'}"`:         "type bytes",
		`"${input"`:         "never closed",
	} {
		if _, err := render(t, template, `{}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", template, err, want)
		}
	}
}

// No deadline is set, so only the cost limits can stop these expressions.
func TestCostIsBounded(t *testing.T) {
	input := `{"text": "` + strings.Repeat("a", 100_000) + `", "list": [0` + strings.Repeat(",0", 2000) + `]}`
	for name, source := range map[string]string{
		"loops within loops":  "input.list.all(a, input.list.all(b, input.list.all(c, true)))",
		"a doubling string":   "[input.text]" + strings.Repeat(".map(s, s + s)", 25),
		"a doubling list":     "[input.list]" + strings.Repeat(".map(l, [l, l])", 25),
		"a multiplying text":  "input.text.replace('a', input.text)",
		"a long separator":    "input.text.split('').join(input.text)",
		"a quadratic search":  "input.text.indexOf(input.text + 'b')",
		"a result over limit": "[input.text, input.text, input.text]",
	} {
		if _, err := render(t, `"${`+source+`}"`, input); !errors.Is(err, errTooCostly) && !errors.Is(err, errTooLarge) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestTypesDoNotGrowThroughVariables(t *testing.T) {
	compiled, err := Compile(cost.NewMeter(t.Context()), "[1]"+strings.Repeat(".map(a, {a: a})", 8))
	if err != nil {
		t.Fatal(err)
	}
	if got := compiled.checked.OutputType().String(); strings.Count(got, "map") > 1 {
		t.Errorf("the type doubles with each loop: %.200s", got)
	}
}

func TestEvaluationEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Render(ctx, jsontext.Value(`"${[1, 2].map(n, n)}"`), Variables{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
