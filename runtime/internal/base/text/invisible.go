package text

import (
	"fmt"
	"strings"
	"unicode"
)

// SpellOut names each character that a model reads and a screen does not show.
func SpellOut(s string) string {
	var shown strings.Builder
	for _, r := range s {
		if r == '\n' || unicode.IsPrint(r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			shown.WriteRune(r)
		} else {
			fmt.Fprintf(&shown, "<%U>", r)
		}
	}
	return shown.String()
}
