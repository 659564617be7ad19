package backup

import (
	"context"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
)

// restoreOlder restores an archive that has an older schema. It loads the archive into a temporary database,
// runs the newer migrations there, and restores the result. Archives thus need no migrations of their own.
func (s *Service) restoreOlder(ctx context.Context, schema db.Schema, archive *reader) (rows map[string]int, err error) {
	upgraded, err := db.MigrateScratch(ctx, archive.origin.Schema, func(scratch *db.DB) error {
		older, err := scratch.Schema(ctx, scratch)
		if err != nil {
			return err
		}
		return scratch.Write(ctx, func(tx *db.Tx) error {
			// Migrations may have inserted rows that the archive contains too.
			if err := s.deleteAll(ctx, tx, older); err != nil {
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
	done := make(chan struct{})
	go func() {
		defer close(done)
		out.CloseWithError(s.writeTables(ctx, upgraded, schema, &writer{encoder: newEncoder(out)}))
	}()
	defer func() {
		in.Close()
		<-done
	}()
	return s.restoreCurrent(ctx, schema, &reader{origin: archive.origin, decoder: jsontext.NewDecoder(in)})
}
