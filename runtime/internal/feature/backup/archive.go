package backup

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
)

// An archive is lines of JSON, in gzip, in age. The first line is its Origin.
// Then each table has a section, and an array for each row. format changes when that does.
const format = 1

const ageMark = "age-encryption.org/"

var (
	errNotArchive = fault.New(fault.KindInvalid, "not_a_backup", "this file is not a Dewee backup")
	errPassphrase = fault.New(fault.KindInvalid, "wrong_passphrase", "the passphrase is wrong, or the first lines of the backup were altered")
	errDamaged    = fault.New(fault.KindInvalid, "damaged_backup", "the backup is damaged: it was cut short or altered")
)

// Origin says what made an archive.
type Origin struct {
	Format    int     `json:"format" doc:"The version of the archive's layout."`
	Schema    int64   `json:"schema" doc:"The version of the database's tables."`
	Version   string  `json:"version" doc:"The build of Dewee that made it."`
	CreatedAt db.Time `json:"created_at"`
}

type section struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
}

type writer struct {
	lines          *jsontext.Encoder
	packed, sealed io.Closer
}

func newWriter(ctx context.Context, out io.Writer, passphrase string, origin Origin) (*writer, error) {
	sealed, err := secret.SealStream(ctx, out, passphrase)
	if err != nil {
		return nil, err
	}
	packed, _ := gzip.NewWriterLevel(sealed, gzip.BestSpeed) // fails only for an unknown level
	w := &writer{lines: newEncoder(packed), packed: packed, sealed: sealed}
	return w, w.write(origin)
}

func newEncoder(out io.Writer) *jsontext.Encoder {
	// SQLite stores bytes that are not UTF-8, and PostgreSQL does not. They become U+FFFD.
	return jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true))
}

func (w *writer) write(line any) error { return json.MarshalEncode(w.lines, line) }

// finish adds the mark without which an archive reads as cut short.
func (w *writer) finish() error {
	if err := w.packed.Close(); err != nil {
		return err
	}
	return w.sealed.Close()
}

// Verify reads an archive to its end, and fails unless it is whole and the passphrase opens it.
func Verify(ctx context.Context, archive io.Reader, passphrase string) error {
	plain, err := unseal(ctx, archive, passphrase)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, plain)
	return damaged(err)
}

func unseal(ctx context.Context, archive io.Reader, passphrase string) (io.Reader, error) {
	buffered := bufio.NewReader(archive)
	if start, err := buffered.Peek(len(ageMark)); !strings.HasPrefix(ageMark, string(start)) {
		return nil, errNotArchive
	} else if err != nil {
		return nil, damaged(err)
	}
	plain, err := secret.OpenStream(ctx, buffered, strings.TrimSpace(passphrase))
	if errors.Is(err, secret.ErrPassphrase) {
		return nil, errPassphrase
	}
	return plain, damaged(err)
}

// damaged explains a failure to read, unless the source has explained it.
func damaged(err error) error {
	if told, ok := errors.AsType[*fault.Error](err); ok {
		return told
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return errDamaged
}

type reader struct {
	origin Origin
	lines  *jsontext.Decoder
}

func newReader(ctx context.Context, archive io.Reader, passphrase string) (*reader, error) {
	plain, err := unseal(ctx, archive, passphrase)
	if err != nil {
		return nil, err
	}
	unpacked, err := gzip.NewReader(plain)
	if errors.Is(err, gzip.ErrHeader) {
		return nil, errNotArchive
	} else if err != nil {
		return nil, damaged(err)
	}
	r := &reader{lines: jsontext.NewDecoder(unpacked)}
	if err := json.UnmarshalDecode(r.lines, &r.origin); err != nil {
		return nil, damaged(err)
	}
	if r.origin.Format < 1 || r.origin.Schema < 1 {
		return nil, errNotArchive
	}
	return r, nil
}

// nextSection gives io.EOF only after the last byte has proved authentic.
func (r *reader) nextSection() (next section, err error) {
	line, err := r.lines.ReadValue()
	if err == io.EOF { //nolint:errorlint // a wrapped one is an early end
		return next, err
	}
	if err == nil {
		err = json.Unmarshal(line, &next)
	}
	return next, damaged(err)
}

func (r *reader) hasRow() bool { return r.lines.PeekKind() == '[' }

func (r *reader) row(columns []db.Column) (row []any, err error) {
	if _, err := r.lines.ReadToken(); err != nil {
		return nil, damaged(err)
	}
	row = make([]any, len(columns))
	for i, column := range columns {
		if row[i], err = valueReaders[column.Type](r.lines); err != nil {
			return nil, damaged(err)
		}
	}
	if end, err := r.lines.ReadToken(); err != nil {
		return nil, damaged(err)
	} else if end.Kind() != ']' {
		return nil, errDamaged
	}
	return row, nil
}

var valueReaders = map[db.Type]func(*jsontext.Decoder) (any, error){
	db.Text: readValue[string], db.Integer: readValue[int64], db.Boolean: readValue[bool], db.Blob: readValue[[]byte],
}

func readValue[T any](lines *jsontext.Decoder) (any, error) {
	var value *T
	if err := json.UnmarshalDecode(lines, &value); err != nil || value == nil {
		return nil, err
	}
	return *value, nil
}
