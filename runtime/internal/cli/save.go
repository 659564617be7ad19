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

// writeNewFile fails if the file exists, because it may be the only copy of an earlier export.
func writeNewFile(name string, content []byte, mode fs.FileMode) error {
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

// writeAtomically writes a temporary file that only its owner can read. It renames the file to path
// once the file is complete and synced to disk.
func writeAtomically(path string, write func(io.Writer) error) error {
	temp, err := os.CreateTemp(filepath.Dir(path), ".dewee-backup-*")
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fault.Invalid("cannot write in %s: %v", filepath.Dir(path), failure.Err)
	} else if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	if err := cmp.Or(write(temp), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
