package skill

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
)

// maxProblems is how many broken skills one refusal names.
const maxProblems = 10

// A Set is the skills in a ZIP or a folder, found but not yet read. A skill is
// any folder with a SKILL.md that is not inside another.
type Set struct {
	// LeftOut names what is not part of any skill, and why. Reading the skills adds to it.
	LeftOut []folder.LeftOut

	folders map[string][]entry // by the skill's folder, which is empty or ends in a slash
	files   int
	size    int64
}

// An entry is a regular file in a ZIP or a folder.
type entry struct {
	path string
	size int64
	mode fs.FileMode
	open func() (io.ReadCloser, error)
}

var (
	// litter is what tools leave in folders, and never holds a skill.
	litter = regexp.MustCompile(`(^|/)(__MACOSX/|__pycache__/|node_modules/|\.git/|(?i:thumbs\.db|desktop\.ini)$)`)
	hidden = regexp.MustCompile(`(^|/)\.[^/]*/?`)

	errNoSkill = fault.Invalid("no skill was found: a skill is a folder with a %s", MainFile)
)

func pathTooLong(path string) error { return fault.Invalid("the path %.100q… is too long", path) }

func newSet(entries []entry) (*Set, error) {
	s := &Set{folders: map[string][]entry{}}
	for i := range entries {
		e := &entries[i]
		if e.path = norm.NFC.String(e.path); len(e.path) > maxEntryPathBytes {
			return nil, pathTooLong(e.path)
		}
		if dir, name := path.Split(e.path); strings.EqualFold(name, MainFile) && !litter.MatchString(dir) {
			s.folders[dir] = nil
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.path, b.path) })
	for i, e := range entries {
		if i > 0 && e.path == entries[i-1].path {
			return nil, fault.Invalid("there are two files named %q", e.path)
		}
		s.place(e)
	}
	maps.DeleteFunc(s.folders, func(_ string, entries []entry) bool { return entries == nil })
	if len(s.folders) == 0 {
		return nil, errNoSkill
	}
	return s, nil
}

// place gives an entry to its skill, or leaves it out.
func (s *Set) place(e entry) {
	if match := litter.FindStringIndex(e.path); match != nil {
		s.leaveOut(e.path[:match[1]], "made by a tool")
		return
	}
	dir, ok := s.folderOf(e.path)
	if !ok {
		s.leaveOut(e.path, "not in a skill's folder")
		return
	}
	inner := e.path[len(dir):]
	switch match := hidden.FindStringIndex(inner); {
	case folder.IsSecretName(path.Base(inner)):
		s.leaveOut(e.path, "its name suggests a secret")
	case match != nil:
		s.leaveOut(dir+inner[:match[1]], "hidden")
	default:
		s.folders[dir] = append(s.folders[dir], e)
		s.files, s.size = s.files+1, s.size+e.size
	}
}

// folderOf returns the folder of the outermost skill that holds a file.
func (s *Set) folderOf(file string) (dir string, ok bool) {
	for {
		if _, isSkill := s.folders[dir]; isSkill {
			return dir, true
		}
		next := strings.IndexByte(file[len(dir):], '/')
		if next < 0 {
			return "", false
		}
		dir = file[:len(dir)+next+1]
	}
}

// leaveOut names a folder once, since its entries come in a row.
func (s *Set) leaveOut(path, reason string) {
	if n := len(s.LeftOut); n == 0 || s.LeftOut[n-1].Path != path {
		s.LeftOut = append(s.LeftOut, folder.LeftOut{Path: path, Reason: reason})
	}
}

// Len is the number of skills.
func (s *Set) Len() int { return len(s.folders) }

// each reads and checks one skill at a time. It goes on past a broken one, so
// that its error names several.
func (s *Set) each(use func(Skill) error) error {
	var first *fault.Error
	var problems []string
	foundIn := map[string]string{}
	for _, dir := range slices.Sorted(maps.Keys(s.folders)) {
		skill, err := s.read(dir)
		if other, taken := foundIn[skill.Name]; err == nil && taken {
			err = fault.Invalid("%s and %s are both named %q", other+MainFile, dir+MainFile, skill.Name)
		}
		if err == nil {
			foundIn[skill.Name] = dir
			if err := use(skill); err != nil {
				return err
			}
			continue
		}
		problem, ok := errors.AsType[*fault.Error](err)
		if !ok {
			return err
		}
		if first = cmp.Or(first, problem); len(problems) == maxProblems {
			problems = append(problems, "and more")
			break
		}
		problems = append(problems, problem.Message)
	}
	if first == nil {
		return nil
	}
	return first.Reword("%s", strings.Join(problems, ". "))
}

// checkUpload refuses more than one upload may hold.
func checkUpload(skills, files int, size int64) error {
	switch {
	case size > MaxUploadBytes:
		return fault.TooLarge("it unpacks to %d bytes, and the limit is %d", size, MaxUploadBytes)
	case files > MaxUploadFiles:
		return fault.TooLarge("it holds %d files, and the limit is %d", files, MaxUploadFiles)
	case skills > MaxUploadSkills:
		return fault.TooLarge("it holds %d skills, and the limit is %d", skills, MaxUploadSkills)
	}
	return nil
}
