package folder

import (
	"bytes"
	"io"
	"iter"
	"os"
	"slices"
	"sync"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

// Files are read in parallel, because a read that misses the page cache mostly waits for the disk.
// readAhead limits how many files are in memory at once.
const readers, readAhead = 8, 32

// Text is a file's content, or the reason why the file is left out.
type Text struct {
	Path, Content string
	LeftOut       *LeftOut
}

// Texts yields each file's text in the order of Files. A file over limit bytes is left out.
func (f *Folder) Texts(limit int) iter.Seq[Text] {
	return func(yield func(Text) bool) {
		for files := range slices.Chunk(f.Files, readAhead) {
			for _, read := range f.readBatch(files, limit) {
				if !yield(read) {
					return
				}
			}
		}
	}
}

func (f *Folder) readBatch(files []File, limit int) []Text {
	texts := make([]Text, len(files))
	var wg sync.WaitGroup
	for first := range readers {
		wg.Go(func() {
			for i := first; i < len(files); i += readers {
				texts[i] = f.readOrSkip(files[i], limit)
			}
		})
	}
	wg.Wait()
	return texts
}

func (f *Folder) readOrSkip(file File, limit int) Text {
	content, err := f.readFile(file, limit)
	switch {
	case err != nil:
		return Text{Path: file.Path, LeftOut: &LeftOut{Path: file.Path, Reason: err.Error()}}
	case ContainsSecret([]byte(content)):
		return Text{Path: file.Path, LeftOut: &LeftOut{Path: file.Path, Reason: "it holds a private key or an API key"}}
	}
	return Text{Path: file.Path, Content: content}
}

func (f *Folder) readFile(file File, limit int) (string, error) {
	// OpenInRoot stays inside the folder even if a link has replaced the file since the scan.
	opened, err := os.OpenInRoot(f.dir, file.Path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer opened.Close()
	return ReadText(opened, limit)
}

// ReadText reads and decodes a text file. It fails if the decoded text is over limit bytes.
func ReadText(file io.Reader, limit int) (string, error) {
	tooLarge := fault.TooLarge("it is larger than the limit of %d bytes", limit)
	// One decoded byte takes up to four on disk (CRLF in UTF-16), and a byte order mark takes two.
	maxRaw := 4*limit + 2
	raw, err := io.ReadAll(io.LimitReader(file, int64(maxRaw)+1))
	if err != nil {
		return "", withoutPath(err)
	}
	if len(raw) > maxRaw {
		return "", tooLarge
	}
	content, err := text.Decode("it", raw) // callers put the file's name before each message
	switch {
	case bytes.HasPrefix(raw, []byte("%PDF-")):
		return "", fault.Invalid("it is a PDF; convert it to text")
	case err != nil:
		return "", fault.Invalid("it is binary, or text that must be saved as UTF-8 (%v)", err)
	case len(content) > limit:
		return "", tooLarge
	}
	return content, nil
}
