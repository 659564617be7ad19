package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// ignoreRules are the patterns in force in one folder. As in Git, a pattern
// speaks only of the entry that it names: a scan never enters an ignored folder,
// and taking a folder back does not take back the files in it.
type ignoreRules struct {
	patterns []pattern
	at       string // the folder, from the top of the repository or the scan; ends in a slash
}

// A pattern is a line of an ignore file.
type pattern struct {
	base        string // where the file is
	glob        string // from base
	takesBack   bool
	foldersOnly bool
}

// literalBraces turns off the one thing that globs have and Git does not.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parsePattern(base, line string) pattern {
	p := pattern{base: base}
	glob := strings.TrimRight(line, " ")
	if glob != line && strings.HasSuffix(glob, `\`) {
		glob += " "
	}
	glob, p.takesBack = strings.CutPrefix(glob, "!")
	glob, p.foldersOnly = strings.CutSuffix(glob, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // what is in the folder, and not the folder itself
	}
	p.glob = literalBraces.Replace(strings.TrimPrefix(glob, "/"))
	return p
}

// with adds the patterns of an ignore file, if it exists. One that cannot be
// read is an error, since going on would publish what it hides.
func (r ignoreRules) with(file string) (ignoreRules, error) {
	raw, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return r, fmt.Errorf("its %s is %w", filepath.Base(file), cause(err))
	}
	content, err := text.Decode("its "+filepath.Base(file), raw)
	r.patterns = slices.Clip(r.patterns)
	for line := range strings.SplitSeq(content, "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			r.patterns = append(r.patterns, parsePattern(r.at, line))
		}
	}
	return r, err
}

func (r ignoreRules) into(subfolder string) ignoreRules {
	return ignoreRules{r.patterns, r.at + subfolder + "/"}
}

// ignore lets the last pattern that matches decide. A malformed one matches nothing.
func (r ignoreRules) ignore(name string, isDir bool) bool {
	path := r.at + name
	for _, p := range slices.Backward(r.patterns) {
		if matched, _ := doublestar.Match(p.glob, path[len(p.base):]); matched && (isDir || !p.foldersOnly) {
			return !p.takesBack
		}
	}
	return false
}
