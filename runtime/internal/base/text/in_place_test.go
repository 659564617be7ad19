package text

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestNormalizingInPlaceGivesTheSameText(t *testing.T) {
	random, pieces := rand.New(rand.NewPCG(1, 1)), []string{"\r", "\n", "\r\n", "a", "é", "\uFEFF", "\x00", "\xff"}
	for range 5000 {
		var written strings.Builder
		for range random.IntN(6) {
			written.WriteString(pieces[random.IntN(len(pieces))])
		}
		typed := written.String()
		want, err := Normalize("it", typed)
		if IsStorable([]byte(typed)) != (err == nil) {
			t.Fatalf("IsStorable(%q) disagrees with %v", typed, err)
		}
		if got := string(NormalizeInPlace([]byte(typed))); err == nil && got != want {
			t.Fatalf("%q became %q, want %q", typed, got, want)
		}
	}
}
