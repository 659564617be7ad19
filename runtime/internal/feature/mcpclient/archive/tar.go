package archive

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"path"
	"slices"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// The files of an export.
const (
	serversFile = "servers.jsonl"
	grantsFile  = "grants.jsonl"
	secretsFile = "secrets.age"
)

var (
	fileNames = []string{serversFile, grantsFile, secretsFile}
	gzipMagic = []byte{0x1f, 0x8b}

	errTooLarge = fault.TooLarge("an export may unpack to at most %d MiB", MaxBytes>>20)
	errDamaged  = fault.Invalid("the archive is damaged or cut short")
)

// A fileWriter writes one file. It is called twice, first to measure the size, so that the
// uncompressed file is never held in memory.
type fileWriter func(w io.Writer) error

func bytesWriter(content []byte) fileWriter {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

type countingWriter int64

func (c *countingWriter) Write(p []byte) (int, error) {
	*c += countingWriter(len(p))
	return len(p), nil
}

func writeTar(files map[string]fileWriter) ([]byte, error) {
	const headerBytes = 64 << 10
	var headers []*tar.Header
	total := countingWriter(headerBytes)
	for _, name := range fileNames {
		if write, ok := files[name]; ok {
			var size countingWriter
			if err := write(&size); err != nil {
				return nil, err
			}
			total += size
			headers = append(headers, &tar.Header{Name: name, Size: int64(size), Mode: 0o600, ModTime: time.Now()})
		}
	}
	if total > MaxBytes {
		return nil, errTooLarge
	}
	packed := bytes.NewBuffer(make([]byte, 0, total))
	compressed := gzip.NewWriter(packed)
	writer := tar.NewWriter(compressed)
	for _, header := range headers {
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if err := files[header.Name](writer); err != nil {
			return nil, err
		}
	}
	err := cmp.Or(writer.Close(), compressed.Close())
	return packed.Bytes(), err
}

// readTar reads an export's files into memory. It accepts them in any folder, because users unpack,
// edit and repack exports.
func readTar(packed []byte) (map[string][]byte, error) {
	var source io.Reader = bytes.NewReader(packed)
	if bytes.HasPrefix(packed, gzipMagic) {
		compressed, err := gzip.NewReader(source)
		if err != nil {
			return nil, errDamaged
		}
		source = compressed
	}
	unpacked := &io.LimitedReader{R: source, N: MaxBytes + 1}
	files, err := readFiles(tar.NewReader(unpacked))
	if err == nil {
		if _, drainErr := io.Copy(io.Discard, unpacked); drainErr != nil { // the checksum is at the very end
			err = errDamaged
		}
	}
	if unpacked.N == 0 {
		return nil, errTooLarge
	}
	return files, err
}

func readFiles(reader *tar.Reader) (map[string][]byte, error) {
	files := map[string][]byte{}
	for remaining := int64(MaxBytes); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files, nil
		} else if err != nil {
			return nil, errDamaged
		}
		name := path.Base(header.Name)
		switch _, duplicate := files[name]; {
		case !slices.Contains(fileNames, name):
			continue
		case duplicate:
			return nil, fault.Invalid("the archive holds %s twice", name)
		case header.Typeflag != tar.TypeReg:
			return nil, fault.Invalid("the archive's %s is not a regular file", name)
		case header.Size > remaining:
			return nil, errTooLarge
		}
		files[name], remaining = make([]byte, header.Size), remaining-header.Size
		if _, err := io.ReadFull(reader, files[name]); err != nil {
			return nil, errDamaged
		}
	}
}
