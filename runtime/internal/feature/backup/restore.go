package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
)

// batchBytes is roughly how much of an archive is buffered for one bulk insert.
const batchBytes = 1 << 20

// RestoreResult is the result of a restore.
type RestoreResult struct {
	Origin

	Rows map[string]int `json:"rows" doc:"For each table."`
}

// Restore loads an archive into an instance that has no data. If it fails, nothing has changed.
//
// Other replicas need no notification. Their caches are keyed by id, and the restore replaces the
// empty instance's ids with the archive's, so old cache entries are never used again.
func (s *Service) Restore(ctx context.Context, p access.Principal, passphrase string, in io.Reader) (RestoreResult, error) {
	if err := RequireOperator(p); err != nil {
		return RestoreResult{}, err
	}
	if err := s.sem.Acquire(ctx, 1); err != nil {
		return RestoreResult{}, err
	}
	defer s.sem.Release(1)
	schema, err := s.db.Schema(ctx, s.db)
	if err != nil {
		return RestoreResult{}, err
	}
	// Check once before locking the tables, so that a mistaken restore never stalls an instance in use.
	if err := s.requireEmpty(ctx, s.db, schema); err != nil {
		return RestoreResult{}, err
	}
	archive, err := newReader(ctx, in, passphrase)
	if err != nil {
		return RestoreResult{}, err
	}
	restored := RestoreResult{Origin: archive.origin}
	if restored.Format > formatVersion || restored.Schema > schema.Version {
		return RestoreResult{}, fault.New(fault.KindInvalid, "newer_backup", "this backup is from a newer Dewee (%.50s); restore it with that version or a later one", restored.Version)
	}
	if restored.Schema < schema.Version {
		restored.Rows, err = s.restoreOlder(ctx, schema, archive)
	} else {
		restored.Rows, err = s.restoreCurrent(ctx, schema, archive)
	}
	if err != nil {
		return RestoreResult{}, err
	}
	if err := s.options.AfterRestore(context.WithoutCancel(ctx)); err != nil {
		s.options.Logger.Error("the backup is restored, but the config file applies only from the next start", "error", err)
	}
	return restored, nil
}

// restoreCurrent replaces the instance's rows with those of an archive that has the current schema.
func (s *Service) restoreCurrent(ctx context.Context, schema db.Schema, archive *reader) (rows map[string]int, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := tx.LockTables(ctx, schema.Tables); err != nil {
			return err
		}
		if err := s.requireEmpty(ctx, tx, schema); err != nil {
			return err
		}
		if err := s.deleteAll(ctx, tx, schema); err != nil { // requireEmpty has found only automatic rows
			return err
		}
		if err := s.options.Box.RequireCurrentKey(ctx, tx); err != nil {
			return err
		}
		if rows, err = s.loadTables(ctx, tx, schema, archive); err != nil {
			return err
		}
		return recordAudit(ctx, tx, actionRestore, archive.origin.CreatedAt.Std().Format(time.RFC3339))
	})
	return rows, err
}

// loadTables inserts all of an archive's rows, and returns the number of rows in each table.
func (s *Service) loadTables(ctx context.Context, tx *db.Tx, schema db.Schema, archive *reader) (map[string]int, error) {
	rows := map[string]int{}
	for {
		header, err := archive.nextTable()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		table, known := header.resolve(schema)
		if !known {
			return nil, fault.New(fault.KindInvalid, "unknown_table", "this build has no place for the backup's table %.50q; restore it with the version that made it (%.50s)", header.Table, archive.origin.Version)
		}
		if rows[table.Name], err = s.loadTable(ctx, tx, table, archive); err != nil {
			return nil, fmt.Errorf("restoring %s: %w", table.Name, err)
		}
	}
}

// resolve looks up the header's table and columns in the schema, and reports whether all exist.
// This keeps arbitrary names in an archive out of SQL statements.
func (h tableHeader) resolve(schema db.Schema) (db.Table, bool) {
	tableIndex := slices.IndexFunc(schema.Tables, func(t db.Table) bool { return t.Name == h.Table })
	if tableIndex < 0 {
		return db.Table{}, false
	}
	table, all := db.Table{Name: h.Table}, schema.Tables[tableIndex].Columns
	for _, name := range h.Columns {
		i := slices.IndexFunc(all, func(c db.Column) bool { return c.Name == name })
		if i < 0 {
			return db.Table{}, false
		}
		table.Columns = append(table.Columns, all[i])
	}
	return table, true
}

func (s *Service) loadTable(ctx context.Context, tx *db.Tx, table db.Table, archive *reader) (count int, err error) {
	names, sealed := columnNames(table.Columns), s.options.Rules.sealedColumns()
	for archive.hasRow() {
		var batch [][]any
		for end := archive.decoder.InputOffset() + batchBytes; archive.decoder.InputOffset() < end && archive.hasRow(); {
			row, err := archive.readRow(table.Columns)
			if err != nil {
				return 0, err
			}
			if err := sealSecrets(s.options.Box, sealed, table.Name, names, row); err != nil {
				return 0, toReadError(err)
			}
			batch = append(batch, row)
		}
		if err := tx.InsertMany(ctx, table.Name, strings.Join(names, ", "), len(batch), func(i int) []any { return batch[i] }); err != nil {
			return 0, err
		}
		count += len(batch)
	}
	return count, nil
}

func (s *Service) deleteAll(ctx context.Context, tx *db.Tx, schema db.Schema) error {
	for _, table := range slices.Backward(schema.Tables) {
		backedUp, _ := s.options.Rules.fromClauses(table.Name)
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+backedUp); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) requireEmpty(ctx context.Context, q db.Querier, schema db.Schema) error {
	var nonEmpty []string
	for _, table := range schema.Tables {
		var holdsData bool
		_, data := s.options.Rules.fromClauses(table.Name)
		if err := q.GetContext(ctx, &holdsData, "SELECT EXISTS (SELECT 1 FROM "+data+")"); err != nil {
			return err
		}
		if holdsData {
			nonEmpty = append(nonEmpty, table.Name)
		}
	}
	if len(nonEmpty) == 0 {
		return nil
	}
	return fault.New(fault.KindConflict, "not_empty", "this instance already holds data (such as %s), and a restore overwrites nothing; start one on a new database or data directory",
		strings.Join(nonEmpty[:min(len(nonEmpty), 3)], ", "))
}
