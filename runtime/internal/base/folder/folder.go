// Package folder finds the text files in a user's folder. Outside the folder it reads only Git's own data and
// the .gitignore files of parent folders. It gives a reason for every file that it leaves out.
package folder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// Folder is the result of a Scan.
type Folder struct {
	// Source identifies the folder by its Git remote "origin" and its path in the repository, which are the
	// same in every clone and worktree. Without that remote, it uses this machine's name and a path.
	Source string
	// LocalSource identifies the folder by this machine's name and its path, ignoring Git.
	LocalSource string
	// Head is the hash of HEAD, or "" if go-git cannot read it. See also Commit.
	Head string

	Files   []File
	LeftOut []LeftOut

	dir  string
	repo *repository
	// workTrees holds repo and the repositories nested in the folder, such as submodules.
	workTrees []*repository
}

// File is a file that may hold text. Files from two scans are equal if path, size, mode and modification time are.
type File struct {
	Path string // relative to the folder, with forward slashes

	size, modified int64
	mode           fs.FileMode
}

// LeftOut is a skipped file, or a whole skipped subfolder if Path ends in a slash.
type LeftOut struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Excluded is set if the path is left out for its name or by an ignore rule. Otherwise it is a link, is
	// unreadable, or has content that was refused, and a copy stored earlier may still be wanted.
	Excluded bool `json:"-"`
}

// Scan lists the files under dir, depth first, with each folder's entries in order of their names.
func Scan(dir string) (*Folder, error) {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.NotFound("the folder %s does not exist", dir)
	}
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(resolved); err == nil && !info.IsDir() {
		return nil, fault.Invalid("%s is a file; name the folder that holds it", dir)
	}
	f := &Folder{dir: resolved}
	rules, err := f.identify()
	if err == nil {
		if err = f.walk("", rules); err == nil {
			return f, nil
		}
	}
	return nil, fault.Invalid("the folder %s cannot be read: %v", dir, err)
}

func (f *Folder) walk(dir string, rules ignoreRules) error {
	entries, err := os.ReadDir(filepath.Join(f.dir, dir))
	if err != nil {
		return withoutPath(err)
	}
	if rules, err = rules.withFile(filepath.Join(f.dir, dir, ".gitignore")); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() == ".git" && dir != "" {
			f.workTrees = append(f.workTrees, repositoryAt(filepath.Join(f.dir, dir)))
		}
		name := path.Join(dir, entry.Name())
		if entry.IsDir() {
			name += "/"
		}
		if reason := exclusionReason(entry, rules); reason != "" {
			f.LeftOut = append(f.LeftOut, LeftOut{Path: name, Reason: reason, Excluded: true})
		} else if err := f.add(name, entry, rules); err != nil {
			f.LeftOut = append(f.LeftOut, LeftOut{Path: name, Reason: err.Error()})
		}
	}
	return nil
}

func exclusionReason(entry fs.DirEntry, rules ignoreRules) (reason string) {
	switch name := entry.Name(); {
	case !entry.IsDir() && IsSecretName(name):
		return "its name suggests a secret"
	case strings.HasPrefix(name, "."):
		return "hidden"
	case rules.ignores(name, entry.IsDir()):
		return "ignored by .gitignore"
	case name == "node_modules":
		return "installed packages"
	case strings.HasSuffix(name, "~") || strings.HasPrefix(name, "~$"):
		return "an editor's backup"
	}
	return ""
}

func (f *Folder) add(name string, entry fs.DirEntry, rules ignoreRules) error {
	switch {
	case entry.IsDir():
		return f.walk(name, rules.enter(entry.Name()))
	case entry.Type()&fs.ModeSymlink != 0:
		// Links are never followed. Even one within the folder could expose an ignored or secret file.
		target, err := filepath.EvalSymlinks(filepath.Join(f.dir, name))
		if err != nil {
			return errors.New("a broken link")
		}
		if inner, err := filepath.Rel(f.dir, target); err == nil && filepath.IsLocal(inner) {
			return errors.New("a link to " + inner + ", which counts under its own name")
		}
		return errors.New("a link that leaves the folder")
	case !entry.Type().IsRegular():
		return errors.New("not a regular file")
	}
	info, err := entry.Info()
	if err != nil {
		return withoutPath(err)
	}
	f.Files = append(f.Files, File{Path: name, size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()})
	return nil
}

// withoutPath drops the path from an error, since the caller shows the path separately.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("unreadable (%w)", pathErr.Err)
	}
	return err
}
