package backup

import (
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// restoreOlder takes an archive of an older schema through the migrations added
// since, in a temporary database, and restores what that then holds. So a migration
// that rewrites rows is written once, for databases and archives alike.
func (s *Service) restoreOlder(ctx context.Context, schema db.Schema, archive *reader) (rows map[string]int, err error) {
	upgraded, err := db.Upgrade(ctx, archive.origin.Schema, func(scratch *db.DB) error {
		older, err := scratch.Schema(ctx, scratch)
		if err != nil {
			return err
		}
		return scratch.Write(ctx, func(tx *db.Tx) error {
			if err := s.deleteAll(ctx, tx, older); err != nil { // a migration may have added rows, which the archive has too
				return err
			}
			_, err := s.loadTables(ctx, tx, older, archive)
			return err
		})
	})
	if err != nil {
		return nil, fmt.Errorf("migrating the backup in the temporary folder: %w", err)
	}
	defer upgraded.Close()

	in, out := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		out.CloseWithError(s.writeTables(ctx, upgraded, schema, &writer{lines: newEncoder(out)}))
	}()
	defer func() {
		in.Close()
		<-written
	}()
	return s.restoreCurrent(ctx, schema, &reader{origin: archive.origin, lines: jsontext.NewDecoder(in)})
}
