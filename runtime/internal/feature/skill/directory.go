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

// FromDirectory lists the skills in a directory without reading them. It fails if a skill contains
// a link, a special file or a folder that cannot be listed, because uploading the rest would replace a
// complete stored skill with a partial one. A file that cannot be opened fails later, when it is loaded.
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
		// OpenInRoot cannot escape dir, even if the file was replaced with a link after the scan.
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
		if _, inSkill := set.skillFolderOf(norm.NFC.String(skipped.Path)); inSkill && !skipped.Excluded {
			return nil, fault.Invalid("%s: %s; a skill holds only files that can be read, and no links", skipped.Path, skipped.Reason)
		}
	}
	set.LeftOut = append(scanned.LeftOut, set.LeftOut...)
	return set, nil
}
