package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// saveNew never replaces a file, which may be the only copy of an earlier version.
func saveNew(name string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return fault.Conflict("%s is already there; name a new file", name)
	}
	if err != nil {
		return fault.Invalid("%v", err)
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(name)
	}
	return err
}

// writeWhole gives a private file its name only once it is complete and on the disk.
func writeWhole(path string, write func(io.Writer) error) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".dewee-backup-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.Invalid("cannot write in %s: %v", filepath.Dir(path), failure.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := cmp.Or(write(draft), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
