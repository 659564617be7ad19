package archive

import (
	"bytes"
	"errors"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/text"
)

const (
	maxLines = 20_000
	// maxValues limits the number of values decoded from a file. A tool's definition counts as one.
	maxValues = 500_000
	// maxConvertedBytes is the largest file that is passed to text.Decode, which converts UTF-16 but
	// copies the file several times. A larger file must be UTF-8.
	maxConvertedBytes = 4 << 20
)

func jsonLines[Record any](records []Record) fileWriter {
	return func(w io.Writer) error {
		encoder := jsontext.NewEncoder(w)
		for _, record := range records {
			if err := json.MarshalEncode(encoder, record, json.Deterministic(true)); err != nil {
				return err
			}
		}
		return nil
	}
}

// readLines decodes a JSON Lines file. It refuses unknown fields, so a misspelled tool_deny cannot widen a grant.
func readLines[Record any](name string, file []byte, maxRecords int) (records []Record, err error) {
	if len(file) <= maxConvertedBytes {
		decoded, err := text.Decode(name, file)
		if err != nil {
			return nil, err
		}
		file = []byte(decoded)
	}
	var decoder lineDecoder
	options := decoder.options()
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(file, []byte("\uFEFF"))) {
		if number++; number > maxLines {
			return nil, fault.TooLarge("%s has more than %d lines", name, maxLines)
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if len(records) == maxRecords {
			return nil, fault.Invalid("%s has more than the %d records that a workspace can hold", name, maxRecords)
		}
		var record Record
		decoder.line = line
		switch err := json.Unmarshal(line, &record, options); {
		case decoder.values > maxValues:
			return nil, fault.TooLarge("%s has more than %d values", name, maxValues)
		case err != nil:
			// text.UnmarshalJSON gives clearer errors, but is too strict for tool schemas. So it is used
			// only to describe a line that has already failed.
			return nil, fault.Invalid("%s, line %d: %v", name, number, text.UnmarshalJSON(line, new(Record), json.RejectUnknownMembers(true)))
		}
		records = append(records, record)
	}
	return records, nil
}

// lineDecoder keeps the memory used to decode a file close to the file's size.
type lineDecoder struct {
	line   []byte
	values int // decoded so far
}

func (d *lineDecoder) options() json.Options {
	return json.JoinOptions(json.RejectUnknownMembers(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(d.countValue), json.UnmarshalFromFunc(d.sliceDefinition))))
}

// countValue enforces maxValues. It returns ErrUnsupported so that the normal decoder handles the value.
func (d *lineDecoder) countValue(*jsontext.Decoder, any) error {
	if d.values++; d.values > maxValues {
		return errors.New("too many values")
	}
	return errors.ErrUnsupported
}

// sliceDefinition decodes a tool's definition as a slice of the line, instead of copying it.
func (d *lineDecoder) sliceDefinition(decoder *jsontext.Decoder, definition *jsontext.Value) error {
	value, err := decoder.ReadValue()
	if err == nil {
		end := int(decoder.InputOffset())
		*definition = d.line[end-len(value) : end : end]
	}
	return err
}
