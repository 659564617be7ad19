package db

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
)

// In these texts, «» marks what the migration must insert.
func withoutMarked(marked string) (before string) {
	for part := range strings.SplitSeq(marked, "»") {
		kept, _, _ := strings.Cut(part, "«")
		before += kept
	}
	return before
}

var unmarked = strings.NewReplacer("«", "", "»", "").Replace

const markedDefinition = `{"name":"memory_write","nodes":[{"id":"a","tool":"memory_get","arguments":{"path":"a"}},` +
	`{"arguments":{«"mode":"replace",»"path":"a","content":"{\"a\":1.0}","scope":"shared"},"tool":"memory_write"},` +
	`{"type":"end","output":{"tool":"memory_write","arguments":{"n":12345678901234567890}}}]}`

var markedSources = map[string]string{
	"block YAML": `# Our log.
nodes:
  - tool: memory_get
    arguments:
      path: a
  - tool: "memory_write"   # saves
    arguments:
«      mode: replace
»      # Where.
      path: a
      content: |
        tool: memory_write
        arguments:
          path: b
      scope: shared
---
`,
	"flow YAML": "name: \"a\u2028b\"\n" + `nodes: [{id: "é数", tool: memory_write, arguments: {«mode: replace, »path: a}}, {tool: memory_write, arguments: {«mode: replace, »"path": b}}]`,
	"an alias": `nodes:
- tool: &write memory_write
  arguments: &same
«    mode: replace
»    path: a
- tool: *write
  arguments: *same
`,
	"indented JSON": "\n{\n\t\"nodes\": [{\"tool\": \"memory\\u005fwrite\", \"arguments\": {«\n\t\t\"mode\": \"replace\",»\n\t\t\"path\": \"a\\/b\"\n\t}}]\n}",
}

func TestStoredWorkflowsKeepReplacing(t *testing.T) {
	const sharedWithAnother = "nodes:\n- {tool: memory_write, arguments: &same {path: a}}\n- {type: end, output: *same}\n"
	for _, backend := range []string{"sqlite", "postgres"} {
		t.Run(backend, func(t *testing.T) {
			var dsn string
			if backend == "postgres" {
				dsn = testenv.Postgres(t)
			}
			database := assert.Must(Open(t.Context(), dsn, t.TempDir()))
			defer database.Close()
			write := func(change func(*sql.Tx) error) {
				assert.NoError(t, database.Write(t.Context(), func(tx *Tx) error { return change(tx.Tx.Tx) }))
			}
			execute := func(statement string, args ...any) {
				write(func(tx *sql.Tx) error { return assert.ErrorOf(tx.Exec(statement, args...)) })
			}
			store := func(slug, definition, source string) {
				execute(`INSERT INTO workflows (tenant_id, slug, name, description, version, updated_by, updated_at, definition, source)
					VALUES ('t', $1, '', '', 2, '', 1, $2, $3)`, slug, definition, source)
			}
			execute(`INSERT INTO tenants (id, slug, name, created_at) VALUES ('t', 't', 't', 1)`)
			execute(`INSERT INTO agents (id, tenant_id, key, name, created_at) VALUES ('a', 't', 'a', 'a', 1)`)
			for name, marked := range markedSources {
				store(name, withoutMarked(markedDefinition), withoutMarked(marked))
			}
			store("shared", withoutMarked(markedDefinition), sharedWithAnother)
			store("deleted", "", "")
			execute(`INSERT INTO workflow_versions (tenant_id, slug, version, agent_id, published_by, published_at, definition, source)
				SELECT tenant_id, slug, 1, 'a', '', 1, definition, source FROM workflows WHERE definition <> ''`)

			for range 2 { // the second time finds nothing to do
				write(func(tx *sql.Tx) error { return keepWritesReplacing(t.Context(), tx) })
			}
			for _, table := range []string{"workflows", "workflow_versions"} {
				var row struct{ Definition, Source string }
				for name, marked := range markedSources {
					assert.NoError(t, database.GetContext(t.Context(), &row, `SELECT definition, source FROM `+table+` WHERE slug = $1`, name))
					assert.Equal(t, name, row.Source, unmarked(marked))
					assert.Equal(t, "the definition of "+name, row.Definition, unmarked(markedDefinition))
				}
				assert.NoError(t, database.GetContext(t.Context(), &row, `SELECT definition, source FROM `+table+` WHERE slug = 'shared'`))
				assert.Equal(t, "a source that cannot be edited", strings.Join(strings.Fields(row.Source), ""), unmarked(markedDefinition))
			}
		})
	}
}
