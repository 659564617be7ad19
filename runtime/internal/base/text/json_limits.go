package text

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// The limits on a caller's JSON. A decoded value takes up to a hundred times
// the room of its text, so a limit on bytes alone does not bound memory.
const (
	MaxJSONDepth  = 64
	MaxJSONValues = 100_000

	maxNameBytes     = 1024
	maxAllNamesBytes = 4 << 20
	// maxStringBytes holds 4 MiB of text with every byte escaped, and the quotes.
	maxStringBytes = 24<<20 + 2
)

var escapedNUL = []byte(`\u0000`)

// checkJSON refuses NUL, and JSON that is past a limit, without decoding it.
func checkJSON(data []byte) error {
	mayHoldNUL := bytes.Contains(data, escapedNUL)
	if len(data) <= maxNameBytes && !mayHoldNUL && bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxJSONDepth {
		return nil // nearly every request is too short to be past a limit
	}
	// To find a repeated name the decoder would copy every name, so that waits for the decoding.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	for values, nameBytes := 0, 0; ; {
		parent, position := decoder.StackIndex(decoder.StackDepth())
		kind, quoted, err := readToken(decoder)
		isName := kind == '"' && parent == '{' && position%2 == 0
		if isName {
			nameBytes += len(quoted)
		} else if kind != '}' && kind != ']' {
			values++
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return explain(err)
		case decoder.StackDepth() > MaxJSONDepth:
			return fault.Invalid("the JSON is nested deeper than %d levels", MaxJSONDepth)
		case values > MaxJSONValues:
			return fault.TooLarge("the JSON holds more than %d values; send less at a time", MaxJSONValues)
		case isName && len(quoted) > maxNameBytes+len(`""`):
			return fault.TooLarge("a name in the JSON is longer than %d bytes", maxNameBytes)
		case nameBytes > maxAllNamesBytes:
			return fault.TooLarge("the names in the JSON take more than %d MiB; send less at a time", maxAllNamesBytes>>20)
		case len(quoted) > maxStringBytes:
			return fault.TooLarge("%s takes more than %d MiB of JSON", place(decoder.StackPointer()), maxStringBytes>>20)
		case mayHoldNUL && holdsNUL(quoted):
			return fault.Invalid("%s holds a NUL character", place(decoder.StackPointer()))
		}
	}
}

// readToken passes one token. If that is a string it also returns it as it was written, with no copy.
func readToken(decoder *jsontext.Decoder) (kind jsontext.Kind, quoted []byte, err error) {
	if kind = decoder.PeekKind(); kind == '"' {
		quoted, err = decoder.ReadValue()
	} else {
		_, err = decoder.ReadToken()
	}
	return kind, quoted, err
}

// holdsNUL tells the escape for NUL from an escaped backslash that is followed by u0000.
func holdsNUL(quoted []byte) bool {
	for {
		at := bytes.IndexByte(quoted, '\\')
		if at < 0 {
			return false
		}
		if bytes.HasPrefix(quoted[at:], escapedNUL) {
			return true
		}
		quoted = quoted[at+2:]
	}
}
