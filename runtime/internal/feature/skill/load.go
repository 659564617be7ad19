package skill

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// read loads and checks the skill in a folder.
func (s *Set) read(dir string) (skill Skill, err error) {
	entries := s.folders[dir]
	var size int64
	for _, e := range entries {
		size += e.size
	}
	if err := checkUpload(1, len(entries), size); err != nil {
		return skill, fault.Prefix(cmp.Or(dir, "the skill"), err)
	}
	if clash := findClash(entries); clash != "" {
		return skill, fault.Prefix(clash, fault.Invalid("another file or folder has the same name, letter case aside"))
	}
	for _, e := range entries {
		file := File{Path: e.path[len(dir):], Executable: e.mode&0o100 != 0}
		if strings.EqualFold(file.Path, MainFile) {
			file.Path, file.Executable = MainFile, false
		}
		if err = checkPath(file.Path); err == nil {
			file.Content, err = e.content()
		}
		if err == nil && file.Path == MainFile {
			file.Content, err = skill.describe(file.Content)
		}
		if err != nil {
			return skill, fault.Prefix(e.path, err)
		}
		if file.Content = normalize(file); folder.HoldsSecret(file.Content) {
			s.leaveOut(e.path, "it holds a private key or an API key")
			continue
		}
		file.Size = int64(len(file.Content))
		skill.Files = append(skill.Files, file)
	}
	slices.SortFunc(skill.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	skill.hash = hashOf(skill.Files)
	// UTF-16 may have grown as UTF-8.
	return skill, fault.Prefix(cmp.Or(dir, "the skill"), checkUpload(1, len(skill.Files), skill.Size()))
}

func (e entry) content() ([]byte, error) {
	if e.size > MaxFileBytes {
		return nil, fault.TooLarge("it has %d bytes, and the limit for a file is %d", e.size, MaxFileBytes)
	}
	opened, err := e.open()
	if err != nil {
		return nil, fault.Invalid("it cannot be opened (%v)", err)
	}
	defer opened.Close()
	// Reading on to the end is what checks a ZIP entry's checksum.
	content := bytes.NewBuffer(make([]byte, 0, e.size+bytes.MinRead))
	size, err := content.ReadFrom(io.LimitReader(opened, e.size+1))
	if err == nil && size != e.size {
		err = fmt.Errorf("it is not the %d bytes that were listed", e.size)
	}
	if err != nil {
		return nil, fault.Invalid("it is damaged, or changed while it was read (%v)", err)
	}
	return content.Bytes(), nil
}

// describe takes the skill's name and description from its SKILL.md, and
// returns that file as it is stored.
func (s *Skill) describe(saved []byte) ([]byte, error) {
	document, err := text.Decode("it", saved)
	switch {
	case err != nil:
		return nil, fault.Invalid("%v; save it as UTF-8", err)
	case len(document) > MaxMainFileBytes:
		return nil, fault.TooLarge("it is larger than %d bytes; move details to other files", MaxMainFileBytes)
	case folder.HoldsSecret([]byte(document)):
		return nil, fault.Invalid("it holds a private key or an API key")
	}
	s.Name, s.Description, err = parseFrontMatter(document)
	return []byte(document), err
}

func checkPath(file string) error {
	if len(file) > MaxPathBytes {
		return fault.Invalid("its path is longer than %d bytes", MaxPathBytes)
	}
	if err := text.CheckLine("its path", file, MaxPathBytes); err != nil {
		return err
	}
	if strings.Contains(file, `\`) {
		return fault.Invalid("its name holds a backslash")
	}
	return nil
}

// findClash returns a path that could not be unpacked beside the others on a disk
// that ignores case, or "" if there is none.
func findClash(entries []entry) string {
	// With a slash at its end, a path sorts right before those that it clashes with.
	type folded struct{ key, path string }
	paths := make([]folded, len(entries))
	for i, e := range entries {
		paths[i] = folded{strings.ToLower(e.path) + "/", e.path}
	}
	slices.SortStableFunc(paths, func(a, b folded) int { return cmp.Compare(a.key, b.key) })
	for i := 1; i < len(paths); i++ {
		if strings.HasPrefix(paths[i].key, paths[i-1].key) {
			return paths[i].path
		}
	}
	return ""
}
