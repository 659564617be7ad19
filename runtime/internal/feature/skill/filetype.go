package skill

import (
	"cmp"
	"mime"
	"net/http"
	"path"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const markdown = "text/markdown"

// A textKind is a kind of text file that skills commonly hold.
type textKind struct {
	mimeType string
	// portable is set if a byte order mark or CRLF means nothing in it, or breaks it.
	portable bool
}

var textKinds = map[string]textKind{
	".md": {markdown, true}, ".markdown": {markdown, true}, ".txt": {"text/plain", true},
	".sh": {"text/x-shellscript", true}, ".py": {"text/x-python", true},
	".js": {"text/javascript", true}, ".mjs": {"text/javascript", true}, ".ts": {"text/x-typescript", true},
	".json": {"application/json", true}, ".toml": {"application/toml", true},
	".yaml": {"application/yaml", true}, ".yml": {"application/yaml", true},
	".csv": {"text/csv", false}, ".html": {"text/html", false}, ".css": {"text/css", false},
	".xml": {"application/xml", false}, ".svg": {"image/svg+xml", false},
}

func extension(file string) string { return strings.ToLower(path.Ext(file)) }

// normalize gives portable text its one form, and leaves all else byte for byte.
// It reuses the file's bytes.
func normalize(file File) []byte {
	if !textKinds[extension(file.Path)].portable {
		return file.Content
	}
	if text.IsStorable(file.Content) {
		return text.NormalizeInPlace(file.Content)
	}
	if decoded, err := text.Decode(file.Path, file.Content); err == nil && len(decoded) <= MaxFileBytes {
		return []byte(decoded)
	}
	return file.Content
}

// maxControls is the most control characters in a file that is sent as text. JSON takes six bytes for each.
const maxControls = 1 << 20

func countControls(content []byte) (count int) {
	for _, b := range content {
		if b < ' ' && b != '\n' && b != '\r' && b != '\t' {
			count++
		}
	}
	return count
}

// classify returns a file's MIME type, and whether it can be sent as text.
func classify(file File) (mimeType string, isText bool) {
	kind, known := textKinds[extension(file.Path)]
	sniffed := http.DetectContentType(file.Content)
	if (known || strings.HasPrefix(sniffed, "text/")) && countControls(file.Content) <= maxControls && text.Check("", string(file.Content)) == nil {
		return cmp.Or(kind.mimeType, "text/plain"), true
	}
	mimeType, _, _ = strings.Cut(cmp.Or(mime.TypeByExtension(extension(file.Path)), sniffed), ";")
	return mimeType, false
}
