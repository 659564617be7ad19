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

// An archive is JSON lines, compressed with gzip and then encrypted with age. The first line is an Origin.
// Each table follows as a tableHeader and one array per row. formatVersion changes when this layout does.
const formatVersion = 1

const ageMagic = "age-encryption.org/"

var (
	errNotArchive      = fault.New(fault.KindInvalid, "not_a_backup", "this file is not a Dewee backup")
	errWrongPassphrase = fault.New(fault.KindInvalid, "wrong_passphrase", "the passphrase is wrong, or the first lines of the backup were altered")
	errDamaged         = fault.New(fault.KindInvalid, "damaged_backup", "the backup is damaged: it was cut short or altered")
)

// Origin is an archive's header, which says what made the archive and when.
type Origin struct {
	Format    int     `json:"format" doc:"The version of the archive's layout."`
	Schema    int64   `json:"schema" doc:"The version of the database's tables."`
	Version   string  `json:"version" doc:"The build of Dewee that made it."`
	CreatedAt db.Time `json:"created_at"`
}

type tableHeader struct {
	Table   string   `json:"table"`
	Columns []string `json:"columns"`
}

type writer struct {
	encoder               *jsontext.Encoder
	compressor, encryptor io.Closer
}

func newWriter(ctx context.Context, out io.Writer, passphrase string, origin Origin) (*writer, error) {
	encryptor, err := secret.SealStream(ctx, out, passphrase)
	if err != nil {
		return nil, err
	}
	compressor, _ := gzip.NewWriterLevel(encryptor, gzip.BestSpeed) // fails only for an unknown level
	w := &writer{encoder: newEncoder(compressor), compressor: compressor, encryptor: encryptor}
	return w, w.write(origin)
}

func newEncoder(out io.Writer) *jsontext.Encoder {
	// SQLite text may hold invalid UTF-8, which PostgreSQL rejects. Such bytes are written as U+FFFD.
	return jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true))
}

func (w *writer) write(line any) error { return json.MarshalEncode(w.encoder, line) }

// finish ends the gzip and age streams. Without it, readers reject the archive as truncated.
func (w *writer) finish() error {
	if err := w.compressor.Close(); err != nil {
		return err
	}
	return w.encryptor.Close()
}

// Verify reads a whole archive, and fails unless the passphrase is right and the archive is intact.
func Verify(ctx context.Context, archive io.Reader, passphrase string) error {
	plain, err := decrypt(ctx, archive, passphrase)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, plain)
	return toReadError(err)
}

func decrypt(ctx context.Context, archive io.Reader, passphrase string) (io.Reader, error) {
	buffered := bufio.NewReader(archive)
	if start, err := buffered.Peek(len(ageMagic)); !strings.HasPrefix(ageMagic, string(start)) {
		return nil, errNotArchive
	} else if err != nil {
		return nil, toReadError(err)
	}
	plain, err := secret.OpenStream(ctx, buffered, strings.TrimSpace(passphrase))
	if errors.Is(err, secret.ErrPassphrase) {
		return nil, errWrongPassphrase
	}
	return plain, toReadError(err)
}

// toReadError maps a read error to errDamaged. Faults, cancellation and nil pass through.
func toReadError(err error) error {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return errDamaged
}

type reader struct {
	origin  Origin
	decoder *jsontext.Decoder
}

func newReader(ctx context.Context, archive io.Reader, passphrase string) (*reader, error) {
	plain, err := decrypt(ctx, archive, passphrase)
	if err != nil {
		return nil, err
	}
	decompressed, err := gzip.NewReader(plain)
	if errors.Is(err, gzip.ErrHeader) {
		return nil, errNotArchive
	} else if err != nil {
		return nil, toReadError(err)
	}
	r := &reader{decoder: jsontext.NewDecoder(decompressed)}
	if err := json.UnmarshalDecode(r.decoder, &r.origin); err != nil {
		return nil, toReadError(err)
	}
	if r.origin.Format < 1 || r.origin.Schema < 1 {
		return nil, errNotArchive
	}
	return r, nil
}

// nextTable reads the next table's header. It returns io.EOF only after age has authenticated the last byte.
func (r *reader) nextTable() (header tableHeader, err error) {
	line, err := r.decoder.ReadValue()
	if err == io.EOF { //nolint:errorlint // a wrapped io.EOF means that the archive is truncated
		return header, err
	}
	if err == nil {
		err = json.Unmarshal(line, &header)
	}
	return header, toReadError(err)
}

func (r *reader) hasRow() bool { return r.decoder.PeekKind() == '[' }

func (r *reader) readRow(columns []db.Column) (row []any, err error) {
	if _, err := r.decoder.ReadToken(); err != nil {
		return nil, toReadError(err)
	}
	row = make([]any, len(columns))
	for i, column := range columns {
		if row[i], err = valueReaders[column.Type](r.decoder); err != nil {
			return nil, toReadError(err)
		}
	}
	if end, err := r.decoder.ReadToken(); err != nil {
		return nil, toReadError(err)
	} else if end.Kind() != ']' {
		return nil, errDamaged
	}
	return row, nil
}

var valueReaders = map[db.Type]func(*jsontext.Decoder) (any, error){
	db.Text: readValue[string], db.Integer: readValue[int64], db.Boolean: readValue[bool], db.Blob: readValue[[]byte],
}

func readValue[T any](decoder *jsontext.Decoder) (any, error) {
	var value *T
	if err := json.UnmarshalDecode(decoder, &value); err != nil || value == nil {
		return nil, err
	}
	return *value, nil
}
