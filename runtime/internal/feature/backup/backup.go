// Package backup backs up and restores a whole instance. An archive is a consistent snapshot of
// every table in the schema. It does not depend on the database engine or on the encryption key. A
// restore either succeeds completely or changes nothing.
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

// Audit log actions.
const (
	actionBackup    = "instance.backup"
	actionRestore   = "instance.restore"
	actionChangeKey = "instance.change_key"
)

// Backup keeps the audit entries of backups and key changes from blocking a restore.
var Backup = db.BackupRules{Automatic: db.Rows{"audit": "action IN ('" + actionBackup + "', '" + actionChangeKey + "')"}}

// RequireOperator fails unless p is the operator.
func RequireOperator(p access.Principal) error {
	if !p.Operator {
		return fault.Forbidden("only the gateway token backs up and restores, since a backup holds every workspace")
	}
	return nil
}

// Options configure a Service.
type Options struct {
	Box     *secret.Box
	Version string
	Logger  *slog.Logger
	Rules   Rules
	// AfterRestore is called after a restore, to add back the rows that come from the instance's config file.
	AfterRestore func(context.Context) error
}

// Service makes and restores archives.
type Service struct {
	db      *db.DB
	options Options
	// sem allows one backup or restore at a time, because each holds a database connection throughout.
	sem *semaphore.Weighted
}

// New returns a Service.
func New(database *db.DB, options Options) *Service {
	return &Service{db: database, options: options, sem: semaphore.NewWeighted(1)}
}

// Write writes an archive to out while the instance keeps serving. A partial archive cannot be restored.
func (s *Service) Write(ctx context.Context, p access.Principal, passphrase string, out io.Writer) error {
	if err := RequireOperator(p); err != nil {
		return err
	}
	passphrase = strings.TrimSpace(passphrase)
	if err := secret.CheckPassphrase(passphrase); err != nil {
		return err
	}
	if err := s.sem.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.sem.Release(1)
	if err := s.db.Write(ctx, func(tx *db.Tx) error { return recordAudit(ctx, tx, actionBackup, "") }); err != nil {
		return err
	}
	return s.db.Snapshot(ctx, func(q db.Querier) error {
		if err := s.options.Box.RequireCurrentKey(ctx, q); err != nil {
			return err
		}
		schema, err := s.db.Schema(ctx, q)
		if err != nil {
			return err
		}
		archive, err := newWriter(ctx, out, passphrase, Origin{Format: formatVersion, Schema: schema.Version, Version: s.options.Version, CreatedAt: db.Now()})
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
	names, sealed := columnNames(table.Columns), s.options.Rules.sealedColumns()
	if err := archive.write(tableHeader{Table: table.Name, Columns: names}); err != nil {
		return err
	}
	backedUp, _ := s.options.Rules.fromClauses(table.Name)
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
			row[i] = toColumnType(row[i], column.Type)
		}
		if err := openSecrets(s.options.Box, sealed, table.Name, names, row); err != nil {
			// One damaged secret must not prevent backing up everything else.
			s.options.Logger.Warn("a secret goes into the backup unreadable, as it is stored", "table", table.Name, "error", err)
		}
		if err := archive.write(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// toColumnType converts a value to its column's declared type, which SQLite does not enforce.
func toColumnType(value any, declared db.Type) any {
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

func columnNames(columns []db.Column) []string {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	return names
}

// recordAudit records an instance-wide action in the default workspace's audit log.
func recordAudit(ctx context.Context, tx *db.Tx, action, target string) error {
	tenantID, err := tenant.DefaultID(ctx, tx)
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, access.Operator(tenantID), action, target)
}
