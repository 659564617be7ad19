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
	// maxValues bounds what a file is decoded into. A tool's definition counts as one.
	maxValues = 500_000
	// maxConvertedBytes is the largest file that may be in UTF-16, since converting copies it several times.
	maxConvertedBytes = 4 << 20
)

// linesOf writes a line for each record.
func linesOf[Record any](records []Record) fileWriter {
	return func(to io.Writer) error {
		encoder := jsontext.NewEncoder(to)
		for _, record := range records {
			if err := json.MarshalEncode(encoder, record, json.Deterministic(true)); err != nil {
				return err
			}
		}
		return nil
	}
}

// readLines refuses a field that it does not know: a misspelled tool_deny must not widen a grant.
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
			// A tool's schema may hold what a request may not, so the stricter reader only explains a failure.
			return nil, fault.Invalid("%s, line %d: %v", name, number, text.UnmarshalJSON(line, new(Record), json.RejectUnknownMembers(true)))
		}
		records = append(records, record)
	}
	return records, nil
}

// lineDecoder keeps the cost of decoding a file near the file's own size.
type lineDecoder struct {
	line   []byte
	values int // decoded so far
}

func (d *lineDecoder) options() json.Options {
	return json.JoinOptions(json.RejectUnknownMembers(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFromFunc(d.count), json.UnmarshalFromFunc(d.share))))
}

// count sees every value before it is decoded, and leaves the decoding to others.
func (d *lineDecoder) count(*jsontext.Decoder, any) error {
	if d.values++; d.values > maxValues {
		return errors.New("too many values")
	}
	return errors.ErrUnsupported
}

// share points a tool's definition at the line, where the default would copy it.
func (d *lineDecoder) share(decoder *jsontext.Decoder, definition *jsontext.Value) error {
	value, err := decoder.ReadValue()
	if err == nil {
		end := int(decoder.InputOffset())
		*definition = d.line[end-len(value) : end : end]
	}
	return err
}
