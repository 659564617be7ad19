package upgrade

import (
	"archive/zip"
	"bytes"
	"database/sql"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const year = 365 * 24 * time.Hour

// record fills an instance with a team's data. It saves that data in dir as a data folder, a
// PostgreSQL dump, a backup and an export of the servers.
func record(t *testing.T, dir string) {
	t.Helper()
	dir = assert.Must(filepath.Abs(dir))
	in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: settings().With(generatedSecrets())})
	secret := func(file string) string {
		return strings.TrimSpace(string(assert.Must(os.ReadFile(filepath.Join(in.DataDir, file)))))
	}
	in.Token = secret("gateway-token")
	team := settle(t, in)
	team.URL, team.GatewayToken, team.EncryptionKey = in.URL, in.Token, secret("encryption-key")

	database := assert.Must(sql.Open("sqlite", filepath.Join(in.DataDir, "dewee.db")+"?_busy_timeout=10000"))
	defer database.Close()
	harness.Eventually(t, "every trace is counted", func() bool {
		return len(column(t, database, `SELECT id FROM traces WHERE NOT counted AND status <> 'running'`)) == 0
	})
	in.Stop()
	postdate(t, database)
	assert.NoError(t, database.Close())
	in.Start()

	team.noteAnswers(in)
	save(t, dir, teamFile, assert.Must(json.MarshalIndent(team, "", "\t")))
	withPassphrase(in, "mcp", "export", filepath.Join(dir, exportFile)).MustRun(t)
	backup := backUp(t, in, dir)
	in.Stop()
	save(t, dir, dataFolderFile, zipped(t, in.DataDir))

	// Fill PostgreSQL by restoring the backup, so that every copy has the same ids and secrets.
	moved := harness.Start(t, harness.Options{Layout: harness.Serve, Postgres: true, Env: settings().With(team.secrets())})
	withPassphrase(moved, "restore", backup).MustRun(t)
	moved.Stop()
	save(t, dir, postgresFile, dump(t, moved.DSN))
}

// postdate moves every stored time fifty years ahead. Otherwise the sessions, tokens, invitations
// and waiting run would expire, and these tests would start to fail.
func postdate(t *testing.T, database *sql.DB) {
	t.Helper()
	now := time.Now()
	for _, update := range column(t, database, `
		SELECT format('UPDATE %s SET %s = %s + ?1 WHERE %s BETWEEN ?2 AND ?3', t.name, c.name, c.name, c.name)
		FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.type = 'BIGINT'`) {
		_, err := database.ExecContext(t.Context(), update, (50 * year).Milliseconds(), now.Add(-year).UnixMilli(), now.Add(10*year).UnixMilli())
		assert.NoError(t, err)
	}
	// An approval repeats its deadline inside JSON.
	_, err := database.ExecContext(t.Context(), `
		UPDATE workflow_runs SET approval = json_set(approval, '$.expires_at', strftime('%FT%TZ', due_at / 1000, 'unixepoch'))
		WHERE approval <> '' AND due_at > 0`)
	assert.NoError(t, err)
}

func column(t *testing.T, database *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := database.QueryContext(t.Context(), query)
	assert.NoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var value string
		assert.NoError(t, rows.Scan(&value))
		values = append(values, value)
	}
	assert.NoError(t, rows.Err())
	return values
}

func zipped(t *testing.T, dir string) []byte {
	t.Helper()
	var archive bytes.Buffer
	files := zip.NewWriter(&archive)
	assert.NoError(t, files.AddFS(os.DirFS(dir)))
	assert.NoError(t, files.Close())
	return archive.Bytes()
}

// dumpPreamble matches pg_dump's comments, psql commands and session settings, which differ between versions.
var dumpPreamble = regexp.MustCompile(`(?m)^(--( .*)?|\\(un)?restrict .*|SET \w+ = .*;)\n+`)

// dump returns plain SQL that any supported PostgreSQL runs.
func dump(t *testing.T, dsn string) []byte {
	t.Helper()
	pgDump, err := exec.LookPath("pg_dump")
	if err != nil {
		testenv.Missing(t, "pg_dump", "install PostgreSQL's client programs")
	}
	script := harness.Command{Path: pgDump, Args: []string{"--inserts", "--no-owner", "--no-privileges", dsn}}.MustRun(t)
	return []byte(dumpPreamble.ReplaceAllString(script, ""))
}

func save(t *testing.T, dir, name string, content []byte) {
	t.Helper()
	assert.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
}

// emptyTables names the tables that the recording in dir has no row for.
func emptyTables(t *testing.T, dir string) (names []string) {
	t.Helper()
	rows := harness.ReadBackup(t, filepath.Join(dir, backupFile), passphrase)
	script := assert.Must(os.ReadFile(filepath.Join(dir, postgresFile)))
	for _, table := range regexp.MustCompile(`CREATE TABLE public\.(\w+)`).FindAllStringSubmatch(string(script), -1) {
		if name := table[1]; len(rows[name]) == 0 && name != "goose_db_version" {
			names = append(names, name)
		}
	}
	return names
}
