// Package oauth tests the built-in authorization server from outside, through the gateway.
package oauth

import (
	"database/sql"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "modernc.org/sqlite" // to make rows older

	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	public    = "/mcp/server"
	workspace = "/mcp/workspace"
	ann       = "ann@example.test"
)

type params = harness.Params

func settings(more harness.Env) harness.Env {
	return harness.OAuthOn().With(harness.RaisedLimits()).With(harness.Env{
		"GOCLAW_MCP_WORKSPACE_ENABLED": "1", "GOCLAW_MCP_WORKSPACE_CONFIG_WRITE": "1",
	}).With(more)
}

// start runs an instance with every switch on, and signs a member in.
func start(t *testing.T, more harness.Env) (*harness.Instance, harness.Visitor) {
	t.Helper()
	t.Parallel()
	in := harness.Start(t, harness.Options{Env: settings(more)})
	return in, in.SignedIn(ann, "member")
}

// onBoth runs a test on one runtime with SQLite, and on two that share PostgreSQL.
func onBoth(t *testing.T, test func(*testing.T, *harness.Instance, harness.Visitor)) {
	t.Helper()
	t.Parallel()
	for name, options := range map[string]harness.Options{
		"sqlite":       {Layout: harness.Split, Env: settings(nil)},
		"two replicas": {Layout: harness.Split, Runtimes: 2, Postgres: true, Env: settings(nil)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			in := harness.Start(t, options)
			test(t, in, in.SignedIn(ann, "member"))
		})
	}
}

// replica returns the origin of the ith runtime, wrapping around.
func replica(in *harness.Instance, i int) string { return in.Runtimes[i%len(in.Runtimes)].URL }

func listTools(client harness.Client, path, token string) *harness.Response {
	mcp := client.As(token).MCP(harness.Era2026)
	mcp.Path = path
	return mcp.Do("tools/list", nil)
}

// wantEverywhere checks that the token gets this status on every runtime's public endpoint.
func wantEverywhere(t *testing.T, in *harness.Instance, token string, status int) {
	t.Helper()
	for _, runtime := range in.Runtimes {
		if got := listTools(in.Client().For(t).At(runtime.URL), public, token); got.Status != status {
			t.Fatalf("status %d, want %d: %s", got.Status, status, got.Body)
		}
	}
}

func wantError(t *testing.T, response *harness.Response, code string) {
	t.Helper()
	status := http.StatusBadRequest
	if code == "invalid_client" {
		status = http.StatusUnauthorized
	}
	if response.Status != status || response.Problem().Error != code {
		t.Fatalf("got %d %s, want %d %s", response.Status, response.Body, status, code)
	}
}

type connectedApp struct {
	ID, Name, Prefix, Resource string
	Owner                      string `json:"owner_id"`
}

func apps(client harness.Client) []connectedApp {
	var page struct{ Apps []connectedApp }
	client.Get("/v1/oauth/apps").OK().Decode(&page)
	return page.Apps
}

func database(t *testing.T, in *harness.Instance) *sql.DB {
	t.Helper()
	driver, dsn := "postgres", in.DSN
	if dsn == "" {
		driver, dsn = "sqlite", "file:"+filepath.Join(in.DataDir, "dewee.db")+"?_busy_timeout=60000"
	}
	db, err := sql.Open(driver, dsn)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// elapse moves every stored timestamp of keys, tokens and clients back, as if that much time had passed.
func elapse(t *testing.T, in *harness.Instance, d time.Duration) {
	t.Helper()
	db := database(t, in)
	for _, place := range []string{
		"api_keys expires_at", "api_keys revoked_at", "api_key_secrets expires_at",
		"oauth_refresh_tokens created_at", "oauth_refresh_tokens used_at", "oauth_clients created_at",
	} {
		table, column, _ := strings.Cut(place, " ")
		if _, err := db.Exec("UPDATE "+table+" SET "+column+" = "+column+" - $1 WHERE "+column+" > 0", d.Milliseconds()); err != nil {
			t.Fatal(err)
		}
	}
}

func count(t *testing.T, in *harness.Instance, table string) (rows int) {
	t.Helper()
	db := database(t, in)
	defer db.Close()
	if err := db.QueryRow("SELECT count(*) FROM " + table).Scan(&rows); err != nil {
		t.Fatal(err)
	}
	return rows
}
