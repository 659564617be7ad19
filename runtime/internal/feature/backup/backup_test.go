package backup

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/base/secret"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

const passphrase = "correct horse battery"

func service(database *db.DB) *Service {
	return New(database, Options{Box: secret.NewBox("key"), Logger: slog.New(slog.DiscardHandler), Restored: func(context.Context) error { return nil }})
}

func schemaOf(t *testing.T, database *db.DB) db.Schema {
	t.Helper()
	schema, err := database.Schema(t.Context(), database)
	assert.NoError(t, err)
	return schema
}

func execute(t *testing.T, database *db.DB, statement string) {
	t.Helper()
	assert.NoError(t, database.Write(t.Context(), func(tx *db.Tx) error {
		_, err := tx.ExecContext(t.Context(), statement)
		return err
	}))
}

// firstTenant is as the first migration had it, before its later columns.
var firstTenant = []any{section{"tenants", []string{"id", "slug", "name", "created_at"}}, []any{"t", "default", "Default", 1}}

func archiveOf(t *testing.T, origin Origin, lines ...any) *bytes.Buffer {
	t.Helper()
	var sealed bytes.Buffer
	archive, err := newWriter(t.Context(), &sealed, passphrase, origin)
	assert.NoError(t, err)
	for _, line := range lines {
		assert.NoError(t, archive.write(line))
	}
	assert.NoError(t, archive.finish())
	return &sealed
}

func TestEveryTableIsCoveredAlikeOnBothDatabases(t *testing.T) {
	sqlite, postgres := dbtest.SQLite(t), dbtest.Postgres(t)
	var made []string
	assert.NoError(t, sqlite.SelectContext(t.Context(), &made, `
		SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('goose_db_version', 'sqlite_sequence') ORDER BY name`))
	execute(t, postgres, `CREATE TABLE another_programs (id INTEGER)`)

	var shapes [2]map[string][]db.Column
	for i, database := range []*db.DB{sqlite, postgres} {
		shapes[i] = map[string][]db.Column{}
		for _, table := range schemaOf(t, database).Tables {
			shapes[i][table.Name] = table.Columns
			for _, column := range table.Columns {
				if valueReaders[column.Type] == nil {
					t.Errorf("%s.%s has the type %s, which an archive cannot hold", table.Name, column.Name, column.Type)
				}
			}
		}
	}
	if covered := slices.Sorted(maps.Keys(shapes[0])); !slices.Equal(covered, made) {
		t.Errorf("a backup has\n%v\nof\n%v", covered, made)
	}
	if !maps.EqualFunc(shapes[0], shapes[1], slices.Equal) {
		t.Errorf("the databases differ:\n%v\n%v", shapes[0], shapes[1])
	}
}

// matches counts a pattern in the runtime's files of one kind, tests aside.
func matches(t *testing.T, extension, pattern string) map[string]int {
	t.Helper()
	found, runtime, wanted := map[string]int{}, os.DirFS("../.."), regexp.MustCompile(pattern)
	assert.NoError(t, fs.WalkDir(runtime, ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != extension || strings.HasSuffix(path, "_test.go") {
			return err
		}
		content, err := fs.ReadFile(runtime, path)
		if count := len(wanted.FindAll(content, -1)); count > 0 {
			found[path] = count
		}
		return err
	}))
	return found
}

func TestEverySealedColumnIsListed(t *testing.T) {
	known := map[string]int{
		"feature/backup/secrets.go": 1, "base/secret/box.go": 1, "feature/llm/store.go": 1, "feature/mcpclient/holders.go": 1, "feature/mcpclient/store.go": 1,
		"feature/mcpclient/oauthclient/store.go": 1, "feature/mcpclient/oauthclient/config.go": 1, "feature/mcpclient/oauthclient/finish.go": 1, "feature/mcpclient/oauthclient/refresh.go": 1, "feature/mcpclient/oauthclient/start.go": 1,
		"server/dashboard/receipt/receipt.go": 1, // under a key of its own, in a table that no backup holds
	}
	if found := matches(t, ".go", `\.Seal\(|\bseal\(s\.options\.Box`); !maps.Equal(found, known) {
		t.Errorf("values are sealed in %v: add the new one's column to sealedColumns and to tests/backup, then its file here", found)
	}
	// The key may only go into a Box, or be checked or changed.
	if uses, boxed := matches(t, ".go", `config\.EncryptionKey`), matches(t, ".go", `(NewBox|CheckKey|ChangeKey)\(.*config\.EncryptionKey`); !maps.Equal(uses, boxed) {
		t.Errorf("something else depends on the encryption key, and would not outlive it: %v, against %v", uses, boxed)
	}
	for _, table := range schemaOf(t, dbtest.SQLite(t)).Tables {
		for _, column := range table.Columns {
			listed := slices.ContainsFunc(sealedColumns, func(c sealedColumn) bool { return c.table == table.Name && c.name == column.Name })
			if strings.Contains(column.Name, "sealed") && !listed {
				t.Errorf("%s.%s is not in sealedColumns", table.Name, column.Name)
			}
		}
	}
}

func TestAnOlderArchiveRestoresAndANewerOneDoesNot(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, database *db.DB) {
		restore := func(origin Origin, more ...any) error {
			_, err := service(database).Restore(t.Context(), access.Operator(""), passphrase, archiveOf(t, origin, slices.Concat(firstTenant, more)...))
			return err
		}
		for _, refusal := range []struct {
			code string
			err  error
		}{
			{"newer_backup", restore(Origin{Format: format + 1, Schema: 1})},
			{"newer_backup", restore(Origin{Format: format, Schema: schemaOf(t, database).Version + 1})},
			{"unknown_table", restore(Origin{Format: format, Schema: 1}, section{"agents", []string{"colour"}})},
			{"unknown_table", restore(Origin{Format: format, Schema: 1}, section{"providers", []string{"id"}})}, // a later migration made it
			{"not_a_backup", restore(Origin{Format: format})},
		} {
			if told, ok := errors.AsType[*fault.Error](refusal.err); !ok || told.Code != refusal.code {
				t.Errorf("got %v, want %s", refusal.err, refusal.code)
			}
		}
		assert.NoError(t, restore(Origin{Format: format, Schema: 1}))
		var version int
		assert.NoError(t, database.GetContext(t.Context(), &version, `SELECT servers_version FROM tenants WHERE id = 't'`))
	})
}

func TestADamagedSecretCostsOnlyItself(t *testing.T) {
	source, target := dbtest.SQLite(t), dbtest.SQLite(t)
	execute(t, source, `INSERT INTO tenants (id, slug, name, created_at) VALUES ('t', 'default', '', 1);
		INSERT INTO providers (id, tenant_id, name, type, base_url, api_key, created_at) VALUES ('p', 't', 'n', '', '', 'sealed:v1:damaged', 1)`)
	var archive bytes.Buffer
	assert.NoError(t, service(source).Write(t.Context(), access.Operator("t"), passphrase, &archive))
	_, err := service(target).Restore(t.Context(), access.Operator(""), passphrase, &archive)
	assert.NoError(t, err)
	var stored string
	assert.NoError(t, target.GetContext(t.Context(), &stored, `SELECT api_key FROM providers`))
	if stored != "sealed:v1:damaged" {
		t.Errorf("it became %q", stored)
	}
}
