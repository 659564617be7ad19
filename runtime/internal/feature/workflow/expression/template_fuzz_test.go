package expression

import (
	"strings"
	"testing"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"a ${input.b} c", `${{"a": '}'}["a"]}$${d}`, `${"\"}`, "$$$${", "${}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, template string) {
		parts, err := Split(template)
		if err != nil {
			return
		}
		var written strings.Builder
		for _, part := range parts {
			if part.IsCEL {
				written.WriteString("${" + part.Text + "}")
			} else {
				written.WriteString(strings.ReplaceAll(part.Text, "${", "$${"))
			}
		}
		if written.String() != template {
			t.Fatalf("%q splits into %+v, which spell %q", template, parts, &written)
		}
	})
}
