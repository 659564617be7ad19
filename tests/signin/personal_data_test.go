package signin

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/lib/pq"  // to read every table
	_ "modernc.org/sqlite" // likewise

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func openDatabase(t *testing.T, in *harness.Instance) *sql.DB {
	t.Helper()
	driver, dsn := "postgres", in.DSN
	if dsn == "" {
		driver, dsn = "sqlite", "file:"+filepath.Join(in.DataDir, "dewee.db")+"?_busy_timeout=60000"
	}
	database, err := sql.Open(driver, dsn)
	assert.NoError(t, err)
	return database
}

func rowsIn(t *testing.T, in *harness.Instance, table string) int {
	t.Helper()
	database := openDatabase(t, in)
	defer database.Close()
	return len(valuesOf(t, database, "SELECT 1 FROM "+table))
}

// tablesWith lists the tables in which any value holds the text.
func tablesWith(t *testing.T, in *harness.Instance, text string) (found []string) {
	t.Helper()
	tables := `SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1`
	if in.DSN == "" {
		tables = `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1`
	}
	database := openDatabase(t, in)
	defer database.Close()
	for _, table := range valuesOf(t, database, tables) {
		if strings.Contains(fmt.Sprint(valuesOf(t, database, "SELECT * FROM "+table)), text) {
			found = append(found, table)
		}
	}
	return found
}

// valuesOf returns each column of each row, as text.
func valuesOf(t *testing.T, database *sql.DB, query string) (values []string) {
	t.Helper()
	rows, err := database.Query(query)
	assert.NoError(t, err)
	defer rows.Close()
	row := make([]sql.NullString, len(assert.Must(rows.Columns())))
	places := make([]any, len(row))
	for i := range row {
		places[i] = &row[i]
	}
	for rows.Next() {
		assert.NoError(t, rows.Scan(places...))
		for _, value := range row {
			values = append(values, value.String)
		}
	}
	assert.NoError(t, rows.Err())
	return values
}

// failingWorkflow fails with its input in the error's text.
const failingWorkflow = `
name: Look up a field
nodes:
  - {id: start, type: start}
  - {id: read, type: transform, value: "${input[input.path]}"}
  - {id: end, type: end}
edges:
  - {from: start, to: read}
  - {from: read, to: end}
`

// leavePrivateText has a member store the word in every kind of private data.
func leavePrivateText(t *testing.T, in *harness.Instance, user, word string) {
	t.Helper()
	operator := in.Operator()
	theirs := operator.As(operator.CreateKey(user, "operator.write", "mcp.tools.read").Secret)
	for _, path := range []string{word + ".md", word + "-deleted.md"} {
		theirs.PutDocument("default", harness.Document{Path: path, Content: "About " + word, UserID: user})
	}
	theirs.Do(http.MethodDelete, harness.DocumentPath("default", word+"-deleted.md")+"?user_id="+user, nil).OK()
	theirs.Post("/v1/agents/default/turns", harness.Object{"message": word + ".md"}).OK()
	theirs.Post("/v1/workflows/read/run", harness.Object{"input": harness.Object{"path": word + "-absent.md"}}).OK()
	operator.AwaitTraces("status=error&channel=workflow&user_id="+user, 1)
	theirs.MCP(harness.Era2026).Call("memory_get", harness.Object{"path": word + "-absent.md"})
	operator.AwaitTraces("status=error&channel=mcp_public&user_id="+user, 1)
	theirs.MCP(harness.Era2026).Call("memory_get", harness.Object{"path": word + ".md"}).OK() // its trace may still be queued
}

func TestRemovingAMemberWithTheirDataLeavesItInNoTable(t *testing.T) {
	t.Parallel()
	options := harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1"}}
	harness.OnBothDatabases(t, options, func(t *testing.T, in *harness.Instance) {
		operator := in.Operator()
		admin := operator.As(operator.CreateKey(ann, "operator.admin").Secret)
		echo := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
			if len(r.Results) == 0 { // it reads the note that the message names, and repeats it
				return modeltest.Use("memory_get", fmt.Sprintf(`{"path": %q}`, r.Messages[len(r.Messages)-1].Text))
			}
			return modeltest.Say(r.Results[0])
		})
		operator.Post("/v1/providers", harness.Object{"name": "local", "type": "openai", "base_url": echo.BaseURL}).OK()
		operator.Do(http.MethodPut, "/v1/default-models", harness.Object{"models": []string{"local/echo"}}).OK()
		file := filepath.Join(t.TempDir(), "read.yaml")
		assert.NoError(t, os.WriteFile(file, []byte(failingWorkflow), 0o600))
		in.CLI("workflows", "draft", "read", file).MustRun(t)
		operator.Post("/v1/workflows/read/publish", harness.Object{"version": 1}).OK()

		leavePrivateText(t, in, eve, "okapi")
		leavePrivateText(t, in, bob, "narwhal")
		admin.Do(http.MethodDelete, "/v1/members/"+bob+"?delete_data=true", nil).OK()
		operator.AwaitTraces("channel=mcp_public&user_id="+bob, 2)
		assert.DeepEqual(t, "the tables with his text", tablesWith(t, in, "narwhal"), nil)
		in.Visitor().UseLink(admin.Invite(bob, "member"), harness.Password).OK()

		// Data that is kept can be deleted later.
		remove(admin, eve)
		assert.Contains(t, fmt.Sprint(tablesWith(t, in, "okapi")), "memory_documents", "spans", "traces", "turns", "workflow_steps")
		admin.Do(http.MethodDelete, "/v1/members/"+eve+"?delete_data=true", nil).OK()
		assert.DeepEqual(t, "the tables with her text", tablesWith(t, in, "okapi"), nil)
	})
}

func TestAFailedCallStopsNoLinkAndIsNotShownToItsMaker(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, in *harness.Instance) {
		operator := in.Operator()
		admin := operator.As(operator.CreateKey(ann, "operator.admin").Secret)
		fail := func(user string) {
			key := operator.CreateKey(user, "mcp.tools.read")
			operator.As(key.Secret).MCP(harness.Era2026).Call("memory_get", harness.Object{"path": "job-hunt.md"})
			operator.AwaitTraces("status=error&user_id="+user, 1)
			operator.Revoke(key)
		}
		in.SignedIn(bob, "member")
		in.SignedIn(kim, "member")
		for _, user := range []string{bob, eve, kim} {
			fail(user)
		}
		withText := func() []string {
			return slices.DeleteFunc([]string{bob, eve, kim}, func(user string) bool {
				return !strings.Contains(operator.Get("/v1/traces?user_id="+user).OK().Body, "no such document")
			})
		}
		links := []string{resetLink(t, admin, bob), admin.Invite(eve, "viewer"), resetLink(t, operator, kim)}
		assert.DeepEqual(t, "the members with error texts", withText(), []string{bob, eve, kim})

		for _, link := range links {
			in.Visitor().UseLink(link, otherPassword).OK()
		}
		assert.DeepEqual(t, "the members who keep them", withText(), []string{kim}) // the operator reset Kim's, and could already read them
	})
}

func TestAnExpiredKeyIsNotInUse(t *testing.T) {
	in := start(t, runtimeOnly)
	operator := in.Operator()
	var key harness.Key
	operator.Post("/v1/api-keys", harness.Object{"name": "brief", "owner_id": bob, "scopes": []string{"operator.read"}, "expires_in": 1}).OK().Decode(&key)
	harness.Eventually(t, "the key expires", func() bool { return operator.As(key.Secret).Get("/v1/members").Status == http.StatusUnauthorized })
	operator.As(operator.CreateKey(ann, "operator.admin").Secret).Invite(bob, "viewer")
}

func TestARefusedLinkNamesACommandThatMakesIt(t *testing.T) {
	in := start(t, runtimeOnly)
	in.Operator().CreateTenant("other")
	operator := in.Operator().In("other")
	admin := operator.As(operator.CreateKey(ann, "operator.admin").Secret)
	const odd = "-o'brien $(exit 1)"
	in.SignedInTo("other", bob, "member")
	operator.PutDocument("default", harness.Document{Path: "diary.md", Content: "private", UserID: bob})
	operator.CreateKey(odd, "mcp.tools.read")

	for purpose, refused := range map[string]*harness.Response{
		"/app/reset": admin.Post("/v1/members/"+bob+"/reset-link", nil),
		"/app/join":  admin.Post("/v1/invitations", harness.Object{"user_id": odd}),
	} {
		parts := strings.Split(refused.Want(http.StatusForbidden).Problem().Error, "`")
		if len(parts) != 3 {
			t.Fatalf("no command in %s", refused.Body)
		}
		shell := in.CLI("-c", parts[1])
		shell.Path, shell.Env["PATH"] = "/bin/sh", filepath.Dir(shell.Path)
		assert.Contains(t, shell.MustRun(t), purpose)
	}
}
