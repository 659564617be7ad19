package folder

import (
	"strings"
	"testing"
)

func FuzzIgnore(f *testing.F) {
	for _, line := range []string{"*.md", "!/docs/**", "build/", `a\ `, "{a,b}", "[a-", `**/x/**/[!a]?\`} {
		f.Add(line, "notes {1} [a].md")
	}
	f.Fuzz(func(t *testing.T, line, name string) {
		name = strings.ToValidUTF8(strings.ReplaceAll(name, "/", ""), "")
		if name == "" {
			return
		}
		ignores := func(lines ...string) bool {
			rules := ignoreRules{dir: "top/"}
			for _, line := range lines {
				rules.patterns = append(rules.patterns, parsePattern(rules.dir, line))
			}
			return rules.enter("sub").ignores(name, false)
		}
		if !strings.HasPrefix(line, "!") && ignores(line) == ignores("*", "!"+line) {
			t.Errorf("%q takes back something other than it ignores, for %q", line, name)
		}
		var escaped strings.Builder
		for _, r := range name {
			escaped.WriteString(`\` + string(r))
		}
		if !ignores(line, escaped.String()) || ignores(line, "!"+escaped.String()) {
			t.Errorf("the last line does not decide on %q, which it spells out", name)
		}
	})
}
