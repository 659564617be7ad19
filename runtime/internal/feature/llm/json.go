package llm

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var (
	errLongLine = fail(CodeBadOutput, "sent a line of more than %d MiB", maxLineBytes>>20)
	errNotJSON  = fail(CodeBadOutput, "sent output that is not the JSON expected")
)

// eachLine passes on the lines that are not blank, until handle or the reader fails.
func eachLine(r io.Reader, handle func(line []byte) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLineBytes)
	for lines.Scan() {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			if err := handle(line); err != nil {
				return cmp.Or(lines.Err(), err) // a reader that failed leaves half a line
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errLongLine
	}
	return lines.Err()
}

// lenient takes what models and their servers really send, such as half a surrogate pair.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func decode[T any](data []byte) (value T, err error) {
	if json.Unmarshal(data, &value, lenient) != nil {
		return value, errNotJSON.quoting(string(data))
	}
	return value, nil
}
