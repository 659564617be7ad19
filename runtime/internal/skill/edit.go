package skill

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/dewee-mcp/dewee/runtime/internal/access"
	"github.com/dewee-mcp/dewee/runtime/internal/db"
	"github.com/dewee-mcp/dewee/runtime/internal/fault"
)

// Change is an edit of some of a skill's files; the others stay as they are.
type Change struct {
	db.Terms

	Files  []TextFile `json:"files,omitempty" doc:"Files to add or replace. A new skill needs a SKILL.md."`
	Remove []string   `json:"remove,omitempty" doc:"The paths of files to remove."`
}

// TextFile is a file of a skill, as text.
type TextFile struct {
	Path    string  `json:"path" jsonschema:"From the skill's folder, as in SKILL.md or scripts/check.sh."`
	Content *string `json:"content" jsonschema:"The file's whole text."`
}

// Edited is a skill after a Change.
type Edited struct {
	Name    string `json:"name"`
	Version int64  `json:"version"`
}

// Edit changes or creates one skill. The result passes every check of an upload.
func (s *Service) Edit(ctx context.Context, p access.Principal, name string, change Change) (Edited, error) {
	if err := p.Require(access.OperatorWrite); err != nil {
		return Edited{}, err
	}
	if err := change.checkSize(); err != nil {
		return Edited{}, err
	}
	edited := Edited{Name: storedName(name)}
	err := s.db.Write(ctx, func(tx *db.Tx) error {
		w, err := beginWrite(ctx, tx, p)
		if err != nil {
			return err
		}
		if edited.Version, err = w.versionOf(ctx, edited.Name); err != nil {
			return err
		}
		if err := change.Apply(tx, edited.Name, edited.Version); err != nil {
			return err
		}
		stored, err := readFiles(ctx, tx, p.TenantID, edited.Name)
		if err != nil {
			return err
		}
		skill, err := change.makeOf(edited.Name, stored)
		if err != nil {
			return err
		}
		changed, _, err := w.compare(ctx, []Skill{skill}, new(Uploaded))
		if err != nil || len(changed) == 0 {
			return err
		}
		if err := w.replace(ctx, changed, s.quota); err != nil {
			return err
		}
		edited.Version = change.Version(edited.Version, w.version)
		return w.finish(ctx, "skill.edit", namesOf(changed))
	})
	return edited, err
}

// checkSize refuses, before anything is read or copied, what no skill could hold.
func (c Change) checkSize() error {
	var size int64
	for _, file := range c.Files {
		if file.Content != nil {
			size += int64(len(*file.Content))
		}
	}
	return about("the change is too large", checkUpload(1, max(len(c.Files), len(c.Remove)), size))
}

// makeOf returns the skill that the change makes of the stored files.
func (c Change) makeOf(name string, stored []File) (Skill, error) {
	files, err := c.merge(stored)
	if err != nil {
		return Skill{}, err
	}
	if _, ok := files[MainFile]; !ok {
		return Skill{}, fault.Invalid("a skill needs a file named %s", MainFile)
	}
	var entries []entry
	for path, file := range files {
		entries = append(entries, entry{path: path, size: int64(len(file.Content)), mode: file.mode(), open: func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(file.Content)), nil
		}})
	}
	set, err := newSet(entries)
	if err != nil {
		return Skill{}, err
	}
	skill, err := set.read("")
	switch {
	case err != nil:
		return Skill{}, err
	case len(set.LeftOut) > 0: // an upload passes over such a file, but this one was asked for by name
		return Skill{}, fault.Invalid("%s cannot be stored: %s", set.LeftOut[0].Path, set.LeftOut[0].Reason)
	case skill.Name != name:
		return Skill{}, fault.Invalid("%s names the skill %q, not %.100q; to rename one, create the new and delete the old", MainFile, skill.Name, name)
	}
	return skill, nil
}

func (c Change) merge(stored []File) (map[string]File, error) {
	if len(c.Files)+len(c.Remove) == 0 {
		return nil, fault.Invalid("give files to write, or paths to remove")
	}
	files, written := map[string]File{}, map[string]File{}
	for _, file := range stored {
		files[file.Path] = file
	}
	for _, typed := range c.Files {
		path := storedName(typed.Path)
		if !fs.ValidPath(path) || path == "." || absolute.MatchString(path) {
			return nil, fault.Invalid("the path %.200q must lead from the skill's folder to a file inside it", path)
		}
		if _, twice := written[path]; twice || slices.Contains(c.Remove, typed.Path) {
			return nil, fault.Invalid("%.200q is in the change twice", path)
		}
		if typed.Content == nil { // taking it as empty would wipe the file
			return nil, fault.Invalid("%.200q has no content", path)
		}
		written[path] = File{Executable: files[path].Executable, Content: []byte(*typed.Content)}
	}
	for _, typed := range c.Remove {
		if _, exists := files[storedName(typed)]; !exists {
			return nil, fault.NotFound("the skill has no file %.200q to remove", typed)
		}
		delete(files, storedName(typed))
	}
	maps.Copy(files, written)
	return files, nil
}
