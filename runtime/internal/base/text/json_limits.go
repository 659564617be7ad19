package text

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

// The limits on a caller's JSON. A decoded value can use a hundred times the memory of its text, so
// a limit on bytes alone does not bound memory.
const (
	MaxJSONDepth  = 64
	MaxJSONValues = 100_000

	maxNameBytes     = 1024
	maxAllNamesBytes = 4 << 20
	// maxStringBytes fits 4 MiB of text with every byte escaped, plus the quotes.
	maxStringBytes = 24<<20 + 2
)

var escapedNUL = []byte(`\u0000`)

// checkJSONLimits rejects JSON that contains NUL or exceeds a limit, without decoding it.
func checkJSONLimits(data []byte) error {
	mayContainNUL := bytes.Contains(data, escapedNUL)
	if len(data) <= maxNameBytes && !mayContainNUL && bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) <= MaxJSONDepth {
		return nil // fast path: most requests are too short to exceed a limit
	}
	// Detecting duplicate names would copy every name, so that check is left to json.Unmarshal.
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
			return toFault(err)
		case decoder.StackDepth() > MaxJSONDepth:
			return fault.Invalid("the JSON is nested deeper than %d levels", MaxJSONDepth)
		case values > MaxJSONValues:
			return fault.TooLarge("the JSON holds more than %d values; send less at a time", MaxJSONValues)
		case isName && len(quoted) > maxNameBytes+len(`""`):
			return fault.TooLarge("a name in the JSON is longer than %d bytes", maxNameBytes)
		case nameBytes > maxAllNamesBytes:
			return fault.TooLarge("the names in the JSON take more than %d MiB; send less at a time", maxAllNamesBytes>>20)
		case len(quoted) > maxStringBytes:
			return fault.TooLarge("%s takes more than %d MiB of JSON", describePointer(decoder.StackPointer()), maxStringBytes>>20)
		case mayContainNUL && containsNUL(quoted):
			return fault.Invalid("%s holds a NUL character", describePointer(decoder.StackPointer()))
		}
	}
}

// readToken consumes one token. For a string it also returns the raw quoted bytes, without copying them.
func readToken(decoder *jsontext.Decoder) (kind jsontext.Kind, quoted []byte, err error) {
	if kind = decoder.PeekKind(); kind == '"' {
		quoted, err = decoder.ReadValue()
	} else {
		_, err = decoder.ReadToken()
	}
	return kind, quoted, err
}

// containsNUL reports whether a quoted string has the escape \u0000. It is not fooled by \\u0000.
func containsNUL(quoted []byte) bool {
	for {
		i := bytes.IndexByte(quoted, '\\')
		if i < 0 {
			return false
		}
		if bytes.HasPrefix(quoted[i:], escapedNUL) {
			return true
		}
		quoted = quoted[i+2:]
	}
}
