// Package upgrade tests that this build opens all the data that each release stored.
//
// testdata has a folder for each release, with one team's data as that release's programs stored
// it. To add a release, run this in its checkout, and commit the new folder:
//
//	scripts/with-postgres go test ./tests/upgrade -run TestThisBuild -release v1.2.3
package upgrade

import (
	"archive/zip"
	"database/sql"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"testing"

	_ "github.com/lib/pq"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

var release = flag.String("release", "", "keep this build's data in testdata, under this name")

// The files in a release's folder.
const (
	dataFolderFile = "data-folder.zip"
	postgresFile   = "postgres.sql"
	backupFile     = "backup.age"
	exportFile     = "servers.tar.gz"
	teamFile       = "team.json"
)

const passphrase = "correct horse battery"

func TestEveryReleaseOpensWhole(t *testing.T) {
	releases, err := os.ReadDir("testdata")
	assert.NoError(t, err)
	assert.Equal(t, "whether there is a release", len(releases) > 0, true)
	outside := startServices(t)
	for _, release := range releases {
		t.Run(release.Name(), func(t *testing.T) { opensWhole(t, filepath.Join("testdata", release.Name()), outside) })
	}
}

// This runs on every build, so that recording still works when the next release needs it.
func TestThisBuild(t *testing.T) {
	startServices(t)
	if *release == "" {
		record(t, t.TempDir())
		return
	}
	dir := filepath.Join("testdata", *release)
	assert.NoError(t, os.MkdirAll("testdata", 0o755))
	assert.NoError(t, os.Mkdir(dir, 0o755)) // an earlier release's data is never replaced
	record(t, dir)
	for _, table := range emptyTables(t, dir) {
		t.Logf("no row of %s is recorded; add one in team_test.go if users keep any there", table)
	}
}

func opensWhole(t *testing.T, dir string, outside *services) {
	dir, err := filepath.Abs(dir)
	assert.NoError(t, err)
	var team team
	assert.NoError(t, json.Unmarshal(assert.Must(os.ReadFile(filepath.Join(dir, teamFile))), &team))
	stored := harness.ReadBackup(t, filepath.Join(dir, backupFile), passphrase)
	check := func(t *testing.T, in *harness.Instance) {
		wantRows(t, stored, harness.ReadBackup(t, backUp(t, in, t.TempDir()), passphrase))
		team.wantAnswers(t, in)
		team.works(t, in, outside)
	}
	env := settings().With(harness.Env{"GOCLAW_PUBLIC_URL": team.URL})

	t.Run("data folder", func(t *testing.T) {
		// The folder has its own secrets, which the release generated.
		in := harness.New(t, harness.Options{Layout: harness.Serve, Env: env.With(generatedSecrets())})
		files, err := zip.OpenReader(filepath.Join(dir, dataFolderFile))
		assert.NoError(t, err)
		defer files.Close()
		assert.NoError(t, os.CopyFS(in.DataDir, files))
		in.Token = team.GatewayToken
		in.Start()
		check(t, in)
	})
	t.Run("postgres", func(t *testing.T) {
		in := harness.New(t, harness.Options{Layout: harness.Split, Runtimes: 2, Postgres: true, Env: env.With(team.secrets())})
		database := assert.Must(sql.Open("postgres", in.DSN))
		defer database.Close()
		_, err := database.ExecContext(t.Context(), string(assert.Must(os.ReadFile(filepath.Join(dir, postgresFile)))))
		assert.NoError(t, err)
		in.Start()
		check(t, in)
	})
	t.Run("backup", func(t *testing.T) {
		harness.OnBothDatabases(t, harness.Options{Layout: harness.Serve, Env: env}, func(t *testing.T, in *harness.Instance) {
			withPassphrase(in, "restore", filepath.Join(dir, backupFile)).MustRun(t)
			check(t, in)
		})
	})
	t.Run("server export", func(t *testing.T) {
		in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: env})
		in.Operator().CreateKey(member, "operator.write")
		withPassphrase(in, "mcp", "import", filepath.Join(dir, exportFile)).MustRun(t)
		wantServers(t, in)
	})
}

func settings() harness.Env {
	return harness.OAuthOn().With(harness.RaisedLimits()).With(harness.Env{
		"GOCLAW_MCP_ALLOWED_HOSTS":    servicesAddress,
		"GOCLAW_TRACE_RETENTION_DAYS": "36500",
	})
}

func generatedSecrets() harness.Env {
	return harness.Env{"GOCLAW_GATEWAY_TOKEN": "", "GOCLAW_ENCRYPTION_KEY": ""}
}

func withPassphrase(in *harness.Instance, args ...string) harness.Command {
	command := in.CLI(append(args, "--passphrase-file", "-")...)
	command.Stdin = passphrase
	return command
}

func backUp(t *testing.T, in *harness.Instance, dir string) (path string) {
	t.Helper()
	path = filepath.Join(dir, backupFile)
	withPassphrase(in, "backup", path).MustRun(t)
	return path
}
