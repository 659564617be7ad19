package db

import (
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// Type is one of the column types that migrations may use.
type Type string

// The types, as migrations spell them.
const (
	Text    Type = "TEXT"
	Integer Type = "BIGINT"
	Boolean Type = "BOOLEAN"
	Blob    Type = "BLOB"
)

// Schema is the database's structure, read from its catalog.
type Schema struct {
	// Version is the number of the last migration.
	Version int64
	// Tables lists each table after the tables that it references.
	Tables []Table
}

// Table is a table created by the migrations.
type Table struct {
	Name    string
	Columns []Column
}

// Column is a column of a table.
type Column struct {
	Name string
	Type Type
}

// Schema describes the database. q is d, or a transaction on d.
func (d *DB) Schema(ctx context.Context, q Querier) (Schema, error) {
	var (
		schema  Schema
		columns []struct {
			Owner string
			Column
		}
		references []struct{ Child, Parent string }
	)
	format, err := storedFormat(ctx, q)
	if err != nil {
		return schema, err
	}
	schema.Version = format
	if err := q.SelectContext(ctx, &columns, d.dialect.columns); err != nil {
		return schema, err
	}
	if err := q.SelectContext(ctx, &references, d.dialect.references); err != nil {
		return schema, err
	}
	ours, err := ownTables()
	if err != nil {
		return schema, err
	}
	pending := map[string][]Column{}
	for _, c := range columns {
		if ours[c.Owner] {
			pending[c.Owner] = append(pending[c.Owner], c.Column)
		}
	}

	var visit func(name string)
	visit = func(name string) {
		tableColumns, ok := pending[name]
		if !ok {
			return
		}
		delete(pending, name)
		for _, reference := range references {
			if reference.Child == name {
				visit(reference.Parent)
			}
		}
		schema.Tables = append(schema.Tables, Table{Name: name, Columns: tableColumns})
	}
	for _, c := range columns {
		visit(c.Owner)
	}
	return schema, nil
}

var tableCreation = regexp.MustCompile(`(?i)(?:CREATE\s+TABLE(?:\s+IF\s+NOT\s+EXISTS)?|RENAME\s+TO)\s+(\w+)`)

// ownTables returns the tables that the migrations create. A database may also hold other programs'
// tables.
func ownTables() (map[string]bool, error) {
	own := map[string]bool{}
	files, err := fs.Glob(migrationFiles, "migrations/*.sql")
	for _, file := range files {
		script, err := migrationFiles.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range tableCreation.FindAllSubmatch(script, -1) {
			own[string(match[1])] = true
		}
	}
	return own, err
}

// LockTables blocks other writers to the tables until tx ends. It does not block readers.
func (tx *Tx) LockTables(ctx context.Context, tables []Table) error {
	if tx.dialect.lockTables == "" {
		return nil
	}
	names := make([]string, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	_, err := tx.ExecContext(ctx, fmt.Sprintf(tx.dialect.lockTables, strings.Join(names, ", ")))
	return err
}
