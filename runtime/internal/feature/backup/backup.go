// Package backup copies a whole instance out and in. An archive is one moment of
// every table that the schema has, depends on neither the kind of database nor
// the encryption key, and is restored completely or not at all.
package backup

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/audit"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant"
)

// The audited actions.
const (
	actionBackup  = "instance.backup"
	actionRestore = "instance.restore"
	actionReseal  = "instance.change_key"
)

// Backup lets an instance count as empty after a backup or a change of key.
var Backup = db.BackupRules{Automatic: db.Rows{"audit": "action IN ('" + actionBackup + "', '" + actionReseal + "')"}}

// Permit refuses all but the operator.
func Permit(p access.Principal) error {
	if !p.Operator {
		return fault.Forbidden("only the gateway token backs up and restores, since a backup holds every workspace")
	}
	return nil
}

// Options are what the service needs of the instance.
type Options struct {
	Box     *secret.Box
	Version string
	Logger  *slog.Logger
	Rules   Rules
	// Restored puts back what the instance's own settings add to a database.
	Restored func(context.Context) error
}

// Service makes and restores archives.
type Service struct {
	db      *db.DB
	options Options
	// turn lets one archive pass at a time, since each holds a connection throughout.
	turn *semaphore.Weighted
}

// New returns the service.
func New(database *db.DB, options Options) *Service {
	return &Service{db: database, options: options, turn: semaphore.NewWeighted(1)}
}

// Write sends an archive to out, while the instance goes on serving. After an
// error, what was sent does not restore.
func (s *Service) Write(ctx context.Context, p access.Principal, passphrase string, out io.Writer) error {
	if err := Permit(p); err != nil {
		return err
	}
	passphrase = strings.TrimSpace(passphrase)
	if err := secret.CheckPassphrase(passphrase); err != nil {
		return err
	}
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	if err := s.db.Write(ctx, func(tx *db.Tx) error { return record(ctx, tx, actionBackup, "") }); err != nil {
		return err
	}
	return s.db.Snapshot(ctx, func(q db.Querier) error {
		if err := s.options.Box.RequireCurrent(ctx, q); err != nil {
			return err
		}
		schema, err := s.db.Schema(ctx, q)
		if err != nil {
			return err
		}
		archive, err := newWriter(ctx, out, passphrase, Origin{Format: format, Schema: schema.Version, Version: s.options.Version, CreatedAt: db.Now()})
		if err != nil {
			return err
		}
		if err := s.writeTables(ctx, q, schema, archive); err != nil {
			return err
		}
		return archive.finish()
	})
}

func (s *Service) writeTables(ctx context.Context, q db.Querier, schema db.Schema, archive *writer) error {
	for _, table := range schema.Tables {
		if err := s.writeTable(ctx, q, table, archive); err != nil {
			return fmt.Errorf("backing up %s: %w", table.Name, err)
		}
	}
	return nil
}

func (s *Service) writeTable(ctx context.Context, q db.Querier, table db.Table, archive *writer) error {
	names, sealed := namesOf(table.Columns), s.options.Rules.sealed()
	if err := archive.write(section{Table: table.Name, Columns: names}); err != nil {
		return err
	}
	backedUp, _ := s.options.Rules.selections(table.Name)
	rows, err := q.QueryxContext(ctx, "SELECT "+strings.Join(names, ", ")+" FROM "+backedUp)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		row, err := rows.SliceScan()
		if err != nil {
			return err
		}
		for i, column := range table.Columns {
			row[i] = asDeclared(row[i], column.Type)
		}
		if err := openSecrets(s.options.Box, sealed, table.Name, names, row); err != nil {
			// One damaged secret must not cost the backup of everything else.
			s.options.Logger.Warn("a secret goes into the backup unreadable, as it is stored", "table", table.Name, "error", err)
		}
		if err := archive.write(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// asDeclared gives a value its column's type. SQLite keeps whichever it was given.
func asDeclared(value any, declared db.Type) any {
	switch value := value.(type) {
	case int64:
		if declared == db.Boolean {
			return value != 0
		}
	case []byte:
		if declared == db.Text {
			return string(value)
		}
	case string:
		if declared == db.Blob {
			return []byte(value)
		}
	}
	return value
}

func namesOf(columns []db.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// record notes an act on the whole instance, in the default workspace's log.
func record(ctx context.Context, tx *db.Tx, action, target string) error {
	tenantID, err := tenant.DefaultID(ctx, tx)
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, access.Operator(tenantID), action, target)
}
