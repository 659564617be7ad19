package skill

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/unicode/norm"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/folder"
)

// FromDirectory finds the skills in a folder, and reads none of them yet. Like
// a ZIP, it is refused if a skill holds a link; and also if part of a skill
// cannot be read, since an upload would replace a whole copy with the rest.
func FromDirectory(dir string) (*Set, error) {
	scanned, err := folder.Scan(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]entry, len(scanned.Files))
	for i, file := range scanned.Files {
		info, err := os.Lstat(filepath.Join(dir, file.Path))
		if err != nil {
			return nil, err
		}
		// OpenInRoot holds even if a link took the file's place since the scan.
		open := func() (io.ReadCloser, error) { return os.OpenInRoot(dir, file.Path) }
		entries[i] = entry{path: file.Path, size: info.Size(), mode: info.Mode(), open: open}
	}
	set, err := newSet(entries)
	if errors.Is(err, errNoSkill) && len(scanned.LeftOut) > 0 {
		return nil, fault.Invalid("%v, and links and hidden or ignored folders are searched only if you name them", err)
	}
	if err != nil {
		return nil, err
	}
	for _, skipped := range scanned.LeftOut {
		if _, inSkill := set.folderOf(norm.NFC.String(skipped.Path)); inSkill && !skipped.Unwanted {
			return nil, fault.Invalid("%s: %s; a skill holds only files that can be read, and no links", skipped.Path, skipped.Reason)
		}
	}
	set.LeftOut = append(scanned.LeftOut, set.LeftOut...)
	return set, nil
}
