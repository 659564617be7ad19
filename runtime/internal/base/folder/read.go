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

// Files are read several at a time, because a read that misses the system's
// cache is mostly waiting. readAhead bounds how many are held at once.
const readers, readAhead = 8, 32

// Text is what a file holds, or why it is left out.
type Text struct {
	Path, Content string
	LeftOut       *LeftOut
}

// Texts yields each file's text, which is at most limit bytes long, in the order of Files.
func (f *Folder) Texts(limit int) iter.Seq[Text] {
	return func(yield func(Text) bool) {
		for files := range slices.Chunk(f.Files, readAhead) {
			for _, read := range f.textsOf(files, limit) {
				if !yield(read) {
					return
				}
			}
		}
	}
}

func (f *Folder) textsOf(files []File, limit int) []Text {
	texts := make([]Text, len(files))
	var reading sync.WaitGroup
	for first := range readers {
		reading.Go(func() {
			for i := first; i < len(files); i += readers {
				texts[i] = f.textOf(files[i], limit)
			}
		})
	}
	reading.Wait()
	return texts
}

func (f *Folder) textOf(file File, limit int) Text {
	content, err := f.read(file, limit)
	switch {
	case err != nil:
		return Text{Path: file.Path, LeftOut: &LeftOut{Path: file.Path, Reason: err.Error()}}
	case HoldsSecret([]byte(content)):
		return Text{Path: file.Path, LeftOut: &LeftOut{Path: file.Path, Reason: "it holds a private key or an API key"}}
	}
	return Text{Path: file.Path, Content: content}
}

func (f *Folder) read(file File, limit int) (string, error) {
	// OpenInRoot holds even if a link took the file's place since the scan.
	opened, err := os.OpenInRoot(f.dir, file.Path)
	if err != nil {
		return "", cause(err)
	}
	defer opened.Close()
	return ReadText(opened, limit)
}

// ReadText reads a file of text that is at most limit bytes long once decoded.
func ReadText(file io.Reader, limit int) (string, error) {
	tooLarge := fault.TooLarge("it is larger than the limit of %d bytes", limit)
	// As UTF-16 with CRLF, a byte of text takes up to four.
	most := 4*limit + 2
	raw, err := io.ReadAll(io.LimitReader(file, int64(most)+1))
	if err != nil {
		return "", cause(err)
	}
	if len(raw) > most {
		return "", tooLarge
	}
	content, err := text.Decode("it", raw)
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
