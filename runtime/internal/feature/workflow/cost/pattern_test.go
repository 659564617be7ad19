package cost

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

func TestPatternsMatchAsInPackageRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(most int, pieces ...string) string {
		var joined strings.Builder
		for range random.IntN(most + 1) {
			joined.WriteString(pieces[random.IntN(len(pieces))])
		}
		return joined.String()
	}
	for range 10_000 {
		source := join(7, "a", "b", "é", ".", "^", "$", `\b`, `\B`, `\z`, `\n`, `\pL`, `\d`, "[^a]", "(", ")", "(a|b*)", "(?:^|b)", "|",
			"*", "+", "?", "{2}", "{0,2}", "{1,}", "(?i)", "(?m)", "(?s)", `[^\x00-\x{10FFFF}]`)
		reference, wantErr := regexp.Compile(source)
		pattern, err := NewMeter(t.Context()).Compile(source)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%q gave %v, want %v", source, err, wantErr)
		}
		for i := 0; err == nil && i < 10; i++ {
			text := join(5, "a", "b", "A", "é", "É", "1", " ", "\n", "\xff")
			if got := pattern.MatchString(text); got != reference.MatchString(text) {
				t.Fatalf("%q against %q gave %v", source, text, got)
			}
		}
	}
}

func TestALargePatternIsRefusedBeforeItIsBuilt(t *testing.T) {
	for name, source := range map[string]string{
		"repeats":         strings.Repeat(".{1000}", 2000),
		"nested repeats":  "(?:" + strings.Repeat("a", 2000) + "){1000}",
		"Unicode classes": strings.Repeat(`\pL`, 5000),
		"folded ranges":   "(?i)" + strings.Repeat("[B-\U0001e942]", 1000),
		"length":          strings.Repeat("[[:", 80_000),
	} {
		assert.AllocatesUnder(t, name, 5, func() {
			if _, err := NewMeter(t.Context()).Compile(source); !errors.Is(err, ErrExceeded) {
				t.Errorf("%s gave %v", name, err)
			}
		})
	}
}

// The meter's figures are estimates, so this test compares them with real allocations.
func TestAMetersPatternsStayNearItsLimit(t *testing.T) {
	for _, source := range []string{`.{1000}`, `.{0,1000}`, `^\pL{990}$`, `(?i)[\pL\pN]`, strings.Repeat("(a?)", 4000), strings.Repeat(".", 16_000)} {
		assert.AllocatesUnder(t, fmt.Sprintf("%.20s", source), 3*MaxBytes/1_000_000, func() {
			meter := NewMeter(t.Context())
			for i := 0; meter.Err() == nil; i++ {
				if pattern, err := meter.Compile(fmt.Sprint(source, i)); err == nil {
					pattern.MatchString("aaaa")
				}
			}
		})
	}
}

func TestAMatchIsChargedForWhatItDoes(t *testing.T) {
	meter := NewMeter(t.Context())
	ordinary := assert.Must(meter.Compile(`^.{0,1000}$`))
	for range 250 {
		assert.Equal(t, "a match", ordinary.MatchString(strings.Repeat("a", 1000)), true)
	}
	if meter.steps > MaxSteps/50 {
		t.Errorf("an ordinary pattern took %d steps", meter.steps)
	}
	assert.Must(meter.Compile(strings.Repeat("[a-z]{1,1000}", 10) + "@")).MatchString(strings.Repeat("a", 250_000))
	if !errors.Is(meter.Err(), ErrExceeded) || meter.steps > MaxSteps+25_000 {
		t.Errorf("a costly pattern ended with %v after %d steps", meter.Err(), meter.steps)
	}
}

func TestAMatchStopsWhenTheCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	meter := NewMeter(ctx)
	pattern := assert.Must(meter.Compile("a+@"))
	leave()
	pattern.MatchString(strings.Repeat("a", 250_000))
	if !errors.Is(meter.Err(), context.Canceled) || meter.steps > 10 {
		t.Errorf("it ended with %v after %d steps", meter.Err(), meter.steps)
	}
}
