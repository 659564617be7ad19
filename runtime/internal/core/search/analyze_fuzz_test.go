package search

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"
)

func FuzzAnalyze(f *testing.F) {
	for _, seed := range []string{
		"parseHTTPHeader_v2 URLs C++ F#", "Tiếng Việt straße ΟΔΟΣ", "東京タワーとABC ภาษาไทย 한국어", "it's WHO’s __init__ ｆｕｌｌ ﬁ", strings.Repeat("aB", 100),
	} {
		f.Add(seed, "the end")
	}
	f.Fuzz(func(t *testing.T, first, second string) {
		first, second = strings.ToValidUTF8(first, ""), strings.ToValidUTF8(second, "")
		tokens := analyze(nil, first)
		if together := analyze(nil, first+" "+second); !slices.Equal(together, analyze(slices.Clone(tokens), second)) {
			t.Fatalf("%q and %q have other tokens when a space joins them", first, second)
		}
		// Normalisation inserts a grapheme joiner after 30 combining marks in a row, so such input is skipped.
		if decomposed := norm.NFD.String(first); !strings.Contains(decomposed, norm.GraphemeJoiner) && !slices.Equal(analyze(nil, decomposed), tokens) {
			t.Fatalf("%+q has other tokens when decomposed", first)
		}
	})
}
