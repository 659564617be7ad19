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

// Schema is the shape of a database, as the database itself tells it.
type Schema struct {
	// Version is the number of the last migration.
	Version int64
	// Tables has each table after those that it refers to.
	Tables []Table
}

// Table is a table that migrations made.
type Table struct {
	Name    string
	Columns []Column
}

// Column is a column of a table.
type Column struct {
	Name string
	Type Type
}

// Schema describes the database. q is one of its transactions, or itself.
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
	unplaced := map[string][]Column{}
	for _, c := range columns {
		if ours[c.Owner] {
			unplaced[c.Owner] = append(unplaced[c.Owner], c.Column)
		}
	}

	var place func(name string)
	place = func(name string) {
		own, waits := unplaced[name]
		if !waits {
			return
		}
		delete(unplaced, name)
		for _, reference := range references {
			if reference.Child == name {
				place(reference.Parent)
			}
		}
		schema.Tables = append(schema.Tables, Table{Name: name, Columns: own})
	}
	for _, c := range columns {
		place(c.Owner)
	}
	return schema, nil
}

var tableCreation = regexp.MustCompile(`(?i)(?:CREATE\s+TABLE(?:\s+IF\s+NOT\s+EXISTS)?|RENAME\s+TO)\s+(\w+)`)

// ownTables names what migrations made. A database may also hold other programs' tables.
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

// LockTables keeps every other writer out of the tables until tx ends. Readers go on.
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
