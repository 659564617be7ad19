package expression

import (
	"errors"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/feature/workflow/cost"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// No deadline is set, so only the cost limits can stop these expressions.
func TestAnExpressionCannotBuildMuch(t *testing.T) {
	input := `{"text": "` + strings.Repeat("a", 100_000) + `", "doubles": [0` + strings.Repeat(",1e308", 20_000) + `], "pattern": "` + strings.Repeat(".{1000}", 2000) + `"}`
	// many builds a list of as many copies as fit in an expression. In each copy, s is 1.6 MB of text
	// and l is a list of 320,000 numbers.
	many := func(item string) string {
		return "[input.text]" + strings.Repeat(".map(s, s + s)", 4) + ".map(s, [input.doubles]" + strings.Repeat(".map(l, l + l)", 4) +
			".map(l, [" + strings.Repeat(item+",", 3800/(len(item)+1)) + "].size()))"
	}
	for _, source := range []string{
		many("s+s"), many("bytes(s)"), many("'%s'.format([s])"), many("'%x'.format([s])"), many("'%s'.format([l])"), many("s.split('')"), many("(s+s+s).split('')"),
		many("[s,s].join()"), many("s.upperAscii()"), many("s.reverse()"), many("s.substring(1)"), many("s.replace('a','')+s"), many("strings.quote(s)"),
		many("[l].flatten()"), many("l.slice(0,300000)"), many("'a'.matches(input.pattern)"), many("s.matches('[a-z]{1,400}@')"),
		"input.text.matches('[a-z]{1,1000}@') || true",
	} {
		assert.AllocatesUnder(t, source[max(0, len(source)-50):], 200, func() {
			if _, err := render(t, `"${`+source+`}"`, input); !errors.Is(err, errTooCostly) {
				t.Errorf("%s gave %.200v", source[max(0, len(source)-50):], err)
			}
		})
	}
}

func TestGuardedFunctionsWorkAsUsual(t *testing.T) {
	for source, want := range map[string]string{
		`input.id.matches('^[A-Z]+-[0-9]+$')`:                        `true`,
		`matches(input.id, '(?i)^ops$')`:                             `false`,
		`['a', 'b1'].filter(s, s.matches(input.digit))`:              `["b1"]`,
		`input.id.split('-') + input.id.split('', 2)`:                `["OPS","12","O","PS-12"]`,
		`'%s costs %.2f: %s'.format([input.id, 1.5, {'a': [1, 2]}])`: `"OPS-12 costs 1.50: {a: [1, 2]}"`,
	} {
		got, err := render(t, `"${`+source+`}"`, `{"id": "OPS-12", "digit": "[0-9]"}`)
		assert.NoError(t, err)
		assert.Equal(t, source, got, want)
	}
	assert.Contains(t, assert.ErrorOf(render(t, `"${input.n.matches('a')}"`, `{"n": 1}`)).Error(), "matches takes two strings")
}

func TestCompilingIsBounded(t *testing.T) {
	for source, want := range map[string]string{
		"'a'.matches('" + strings.Repeat(".{1000}", 580) + "')": "the patterns are too large",
		"matches('a', '(')": "missing closing )",
		"input.?a" + strings.Repeat(".optMap(a, {a: a})", 28):     "",
		"input.?a" + strings.Repeat(".optFlatMap(a, a.?a)", 28):   "",
		strings.Repeat("{1:", 30) + "1" + strings.Repeat("}", 30): "",
		"[" + strings.Repeat("[],", 1360) + "]":                   "",
		"[" + strings.Repeat("{},", 1360) + "]":                   "",
		"[" + strings.Repeat("[]+[],", 680) + "]":                 "",
		strings.Repeat("run==run||", 400) + "true":                "",
		strings.Repeat("(", 4000):                                 "",
		strings.Repeat("a?{.[,", 680):                             "",
		strings.Repeat("-!", 2000):                                "",
	} {
		assert.AllocatesUnder(t, source[:min(40, len(source))], 100, func() {
			if _, err := Compile(cost.NewMeter(t.Context()), source); want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
				t.Errorf("%.40s gave %v, want %q", source, err, want)
			}
		})
	}
}
