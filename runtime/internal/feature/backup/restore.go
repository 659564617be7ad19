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

// batchBytes is how much of an archive is held and inserted at a time.
const batchBytes = 1 << 20

// Restored is what a restore brought in.
type Restored struct {
	Origin

	Rows map[string]int `json:"rows" doc:"For each table."`
}

// Restore fills an instance that holds no data. After an error nothing has changed.
//
// No replica needs telling. Copies in memory are kept by id, and the ids that
// an empty instance had are replaced with the archive's.
func (s *Service) Restore(ctx context.Context, p access.Principal, passphrase string, in io.Reader) (Restored, error) {
	if err := Permit(p); err != nil {
		return Restored{}, err
	}
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return Restored{}, err
	}
	defer s.turn.Release(1)
	schema, err := s.db.Schema(ctx, s.db)
	if err != nil {
		return Restored{}, err
	}
	// Asked first without the locks, so that a mistake never stalls an instance in use.
	if err := s.requireEmpty(ctx, s.db, schema); err != nil {
		return Restored{}, err
	}
	archive, err := newReader(ctx, in, passphrase)
	if err != nil {
		return Restored{}, err
	}
	restored := Restored{Origin: archive.origin}
	if restored.Format > format || restored.Schema > schema.Version {
		return Restored{}, fault.New(fault.KindInvalid, "newer_backup", "this backup is from a newer Dewee (%.50s); restore it with that version or a later one", restored.Version)
	}
	if restored.Schema < schema.Version {
		restored.Rows, err = s.restoreOlder(ctx, schema, archive)
	} else {
		restored.Rows, err = s.restoreCurrent(ctx, schema, archive)
	}
	if err != nil {
		return Restored{}, err
	}
	if err := s.options.Restored(context.WithoutCancel(ctx)); err != nil {
		s.options.Logger.Error("the backup is restored, but the config file applies only from the next start", "error", err)
	}
	return restored, nil
}

// restoreCurrent replaces the instance's rows with those of an archive of its own schema.
func (s *Service) restoreCurrent(ctx context.Context, schema db.Schema, archive *reader) (rows map[string]int, err error) {
	err = s.db.Write(ctx, func(tx *db.Tx) error {
		if err := s.makeRoom(ctx, tx, schema); err != nil {
			return err
		}
		if err := s.options.Box.RequireCurrent(ctx, tx); err != nil {
			return err
		}
		if rows, err = s.loadTables(ctx, tx, schema, archive); err != nil {
			return err
		}
		return record(ctx, tx, actionRestore, archive.origin.CreatedAt.Std().Format(time.RFC3339))
	})
	return rows, err
}

// loadTables reads an archive to its end, and returns the number of rows in each table.
func (s *Service) loadTables(ctx context.Context, tx *db.Tx, schema db.Schema, archive *reader) (map[string]int, error) {
	rows := map[string]int{}
	for {
		next, err := archive.nextSection()
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		table, known := next.within(schema)
		if !known {
			return nil, fault.New(fault.KindInvalid, "unknown_table", "this build has no place for the backup's table %.50q; restore it with the version that made it (%.50s)", next.Table, archive.origin.Version)
		}
		if rows[table.Name], err = s.load(ctx, tx, table, archive); err != nil {
			return nil, fmt.Errorf("restoring %s: %w", table.Name, err)
		}
	}
}

// within returns the section as a table of the schema, so that no name from an
// archive reaches a statement.
func (s section) within(schema db.Schema) (db.Table, bool) {
	at := slices.IndexFunc(schema.Tables, func(t db.Table) bool { return t.Name == s.Table })
	if at < 0 {
		return db.Table{}, false
	}
	table, all := db.Table{Name: s.Table}, schema.Tables[at].Columns
	for _, name := range s.Columns {
		i := slices.IndexFunc(all, func(c db.Column) bool { return c.Name == name })
		if i < 0 {
			return db.Table{}, false
		}
		table.Columns = append(table.Columns, all[i])
	}
	return table, true
}

func (s *Service) load(ctx context.Context, tx *db.Tx, table db.Table, archive *reader) (count int, err error) {
	names, sealed := namesOf(table.Columns), s.options.Rules.sealed()
	for archive.hasRow() {
		var batch [][]any
		for full := archive.lines.InputOffset() + batchBytes; archive.lines.InputOffset() < full && archive.hasRow(); {
			row, err := archive.row(table.Columns)
			if err != nil {
				return 0, err
			}
			if err := sealSecrets(s.options.Box, sealed, table.Name, names, row); err != nil {
				return 0, damaged(err)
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

// makeRoom takes the tables for tx alone, and removes what an instance makes by itself.
func (s *Service) makeRoom(ctx context.Context, tx *db.Tx, schema db.Schema) error {
	if err := tx.LockTables(ctx, schema.Tables); err != nil {
		return err
	}
	if err := s.requireEmpty(ctx, tx, schema); err != nil {
		return err
	}
	return s.deleteAll(ctx, tx, schema)
}

func (s *Service) deleteAll(ctx context.Context, tx *db.Tx, schema db.Schema) error {
	for _, table := range slices.Backward(schema.Tables) {
		backedUp, _ := s.options.Rules.selections(table.Name)
		if _, err := tx.ExecContext(ctx, "DELETE FROM "+backedUp); err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) requireEmpty(ctx context.Context, q db.Querier, schema db.Schema) error {
	var used []string
	for _, table := range schema.Tables {
		var holdsData bool
		_, data := s.options.Rules.selections(table.Name)
		if err := q.GetContext(ctx, &holdsData, "SELECT EXISTS (SELECT 1 FROM "+data+")"); err != nil {
			return err
		}
		if holdsData {
			used = append(used, table.Name)
		}
	}
	if len(used) == 0 {
		return nil
	}
	return fault.New(fault.KindConflict, "not_empty", "this instance already holds data (such as %s), and a restore overwrites nothing; start one on a new database or data directory",
		strings.Join(used[:min(len(used), 3)], ", "))
}
