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

// ignoreRules are the .gitignore patterns that apply in one folder. As in Git, a pattern matches
// only the entry that it names, not the entry's contents: a scan never enters an ignored folder,
// and negating a folder does not negate the patterns for the files in it.
type ignoreRules struct {
	patterns []pattern
	dir      string // relative to the top of the repository or the scan; "" or ends in a slash
}

// A pattern is a line of an ignore file.
type pattern struct {
	base        string // the folder that holds the ignore file
	glob        string // relative to base
	negated     bool
	foldersOnly bool
}

// literalBraces escapes braces, which mean alternatives in doublestar but are literal in Git.
var literalBraces = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

func parsePattern(base, line string) pattern {
	p := pattern{base: base}
	glob := strings.TrimRight(line, " ")
	if glob != line && strings.HasSuffix(glob, `\`) {
		glob += " "
	}
	glob, p.negated = strings.CutPrefix(glob, "!")
	glob, p.foldersOnly = strings.CutSuffix(glob, "/")
	if !strings.Contains(glob, "/") {
		glob = "**/" + glob
	}
	if strings.HasSuffix(glob, "/**") {
		glob += "/*" // match the folder's contents, but not the folder itself
	}
	p.glob = literalBraces.Replace(strings.TrimPrefix(glob, "/"))
	return p
}

// withFile adds the patterns of an ignore file, if it exists. An unreadable file is an error,
// because continuing would publish the files that it hides.
func (r ignoreRules) withFile(file string) (ignoreRules, error) {
	raw, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return r, fmt.Errorf("its %s is %w", filepath.Base(file), withoutPath(err))
	}
	content, err := text.Decode("its "+filepath.Base(file), raw)
	r.patterns = slices.Clip(r.patterns)
	for line := range strings.SplitSeq(content, "\n") {
		if strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			r.patterns = append(r.patterns, parsePattern(r.dir, line))
		}
	}
	return r, err
}

func (r ignoreRules) enter(subfolder string) ignoreRules {
	return ignoreRules{r.patterns, r.dir + subfolder + "/"}
}

// ignores reports whether an entry is ignored. The last matching pattern wins. A malformed pattern
// matches nothing.
func (r ignoreRules) ignores(name string, isDir bool) bool {
	path := r.dir + name
	for _, p := range slices.Backward(r.patterns) {
		if matched, _ := doublestar.Match(p.glob, path[len(p.base):]); matched && (isDir || !p.foldersOnly) {
			return !p.negated
		}
	}
	return false
}
