package faults

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// A secretCheck is an instance whose secrets are all known to the test. Every output is kept, and then
// searched for those secrets.
type secretCheck struct {
	*harness.Instance

	t       *testing.T
	secrets map[string]string // keyed by description
	outputs map[string]string // keyed by where the output came from

	// echo refuses every request, and quotes its credentials as careless services do.
	echo   *httptest.Server
	mu     sync.Mutex
	echoed strings.Builder
}

func (p *secretCheck) plant(what string) string {
	p.secrets[what] = strings.ToLower(rand.Text() + rand.Text())
	return p.secrets[what]
}

func (p *secretCheck) keep(response *harness.Response) *harness.Response {
	p.outputs["the answer to "+response.Path] += response.Body + "\n" + strings.Join(response.Header.Values("WWW-Authenticate"), "\n")
	return response
}

func (p *secretCheck) refuseAndQuote(w http.ResponseWriter, r *http.Request) {
	quoted := strings.Join([]string{r.URL.RawQuery, r.Header.Get("Authorization"), r.Header.Get("X-Team"), r.Header.Get("X-Subscription-Token")}, " ")
	p.mu.Lock()
	p.echoed.WriteString(quoted)
	p.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(harness.Object{"error": harness.Object{"message": quoted, "detail": quoted}, "detail": harness.Object{"error": quoted}})
}

func TestNoSecretLeavesOrIsStoredReadable(t *testing.T) {
	t.Parallel()
	for name, postgres := range map[string]bool{"sqlite": false, "postgres": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := &secretCheck{t: t, secrets: map[string]string{}, outputs: map[string]string{}}
			p.echo = httptest.NewServer(http.HandlerFunc(p.refuseAndQuote))
			defer p.echo.Close()
			collectorKey := p.plant("the collector's key")
			collector := harness.StartCollector(t, collectorKey)
			p.Instance = harness.Start(t, harness.Options{Layout: harness.Split, Postgres: postgres, Env: harness.Env{
				"GOCLAW_LOG_LEVEL": "debug", "GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1", "GOCLAW_MCP_WORKSPACE_ENABLED": "1",
				"GOCLAW_GATEWAY_TOKEN": p.plant("the gateway token"), "GOCLAW_ENCRYPTION_KEY": p.plant("the encryption key"),
				"GOCLAW_MCP_SERVER_TOKEN": p.plant("the server token"), "GOCLAW_MCP_SERVER_TENANT_ID": "default",
				"GOCLAW_BRAVE_API_KEY": p.plant("Brave's key"), "GOCLAW_BRAVE_URL": p.echo.URL,
				"GOCLAW_TAVILY_API_KEY": p.plant("Tavily's key"), "GOCLAW_TAVILY_URL": p.echo.URL,
			}.With(harness.OAuthOn()).With(collector.Env(collectorKey))})

			if dsn, err := url.Parse(p.DSN); err == nil {
				// A short password, such as "postgres", would be found by chance.
				if password, _ := dsn.User.Password(); len(password) >= 20 {
					p.secrets["the database's password"] = password
				}
			}

			p.useKeys()
			p.signIn()
			p.useServers()
			p.useWorkflow()
			p.useProviders()
			p.backUp()
			harness.Eventually(t, "the turn is exported", func() bool { return bytes.Contains(bytes.Join(collector.Batches(), nil), []byte("turn:default")) })
			p.readEverything()
			p.Runtimes[0].Kill() // so that the write-ahead log stays, and the gateway has a failure to log
			p.keep(p.Operator().Get("/v1/agents?token=" + p.Token))
			p.outputs["the logs"] = p.Logs()
			p.outputs["the exported traces"] = string(bytes.Join(collector.Batches(), nil))
			p.readStorage()
			p.search()
		})
	}
}

func (p *secretCheck) useKeys() {
	key, query := p.Operator().ReadKey(), harness.Object{"query": "anything"}
	var rotated harness.Key
	p.Client().As(key.Secret).Post("/v1/api-keys/self/rotate", nil).OK().Decode(&rotated)
	p.secrets["a key"], p.secrets["a rotated key"] = key.Secret, rotated.Secret
	for _, token := range []string{rotated.Secret, p.secrets["the server token"]} {
		p.keep(p.Client().As(token).MCP(harness.Era2026).Call("memory_search", query)).OK()
		p.keep(p.Client().As(token).MCP(harness.Era2025).Call("web_search", query))
	}
	p.Operator().Revoke(rotated)
	for _, token := range []string{key.Secret, rotated.Secret, p.Token, p.plant("another service's token")} {
		p.keep(p.Client().As(token).MCP(harness.Era2026).Call("memory_search", query)).Want(http.StatusUnauthorized)
		// The usual mistakes: no scheme, the query, and the key in place of its id.
		p.keep(p.Client().With("Authorization", token).Post("/mcp/server?api_key="+token, query))
		p.keep(p.Operator().Post("/v1/api-keys/"+token+"/revoke", nil))
	}
}

func (p *secretCheck) signIn() {
	p.secrets["a password"] = harness.Password
	owner := p.Owner()
	link, _ := url.Parse(p.Operator().Invite("ada@example.test", "member"))
	p.secrets["an invitation"] = link.Query().Get("code")
	p.keep(p.Visitor().UseLink(link.String(), p.plant("a member's password"))).OK()
	p.keep(p.Visitor().SignIn("ada@example.test", p.plant("a wrong password")))
	p.Visitor().SignIn(p.plant("a password typed as the name"), "ada@example.test") // not kept: the form shows the name again, but only to its sender
	for _, cookie := range p.Client().With("Content-Type", "application/x-www-form-urlencoded").
		Post("/app/sign-in", strings.NewReader(url.Values{"user_id": {harness.OwnerName}, "password": {harness.Password}}.Encode())).
		Want(http.StatusSeeOther).Header.Values("Set-Cookie") {
		if parsed, err := http.ParseSetCookie(cookie); err == nil && parsed.Value != "" {
			p.secrets["a session"] = parsed.Value
		}
	}

	app := p.Client().RegisterApp("editor")
	flow := app.Begin(nil)
	p.secrets["an authorization code"] = flow.Allow(owner)
	first := flow.Exchange(p.secrets["an authorization code"], nil).Tokens()
	second := app.Refresh(first.Refresh, nil).Tokens()
	p.secrets["an access token"], p.secrets["a refresh token"] = first.Access, first.Refresh
	p.secrets["a later access token"], p.secrets["a later refresh token"] = second.Access, second.Refresh
	p.keep(p.Client().As(second.Access).MCP(harness.Era2026).Call("memory_search", harness.Object{"query": "anything"})).OK()
	p.keep(flow.Exchange(p.secrets["an authorization code"], nil)).Want(http.StatusBadRequest)

	var client harness.App
	p.Operator().Post("/v1/oauth/clients", harness.Object{"name": "site", "redirect_uris": app.RedirectURIs, "confidential": true}).OK().Decode(&client)
	p.secrets["an OAuth client's secret"] = client.Secret
}

func (p *secretCheck) useServers() {
	admin := p.Operator()
	p.keep(admin.Post(harness.ServersPath, harness.Object{
		"name": "web", "url": p.echo.URL + "/mcp?token=" + p.plant("a token in a server's URL"),
		"api_key": p.plant("a server's key"), "headers": harness.Object{"X-Team": p.plant("a server's header")},
	})).OK()
	p.keep(admin.Post(harness.ServersPath+"/web/test", nil)).OK()
	p.keep(admin.Do(http.MethodPut, harness.ServersPath+"/web/context-credentials/api", harness.Object{"api_key": p.plant("a channel's key")})).OK()
	p.keep(admin.Do(http.MethodPut, harness.ServersPath+"/web/user-credentials?user_id=ada@example.test", harness.Object{"api_key": p.plant("a user's key")})).OK()
	p.keep(admin.Post(harness.ServersPath+"/web/tools/any/call", harness.Object{}))
	p.keep(admin.Do(http.MethodPut, harness.ServersPath+"/web/oauth/config",
		harness.Object{"registration_mode": "pre_registered", "client_id": "dewee", "client_secret": p.plant("a server's client secret")})).OK()
	p.keep(admin.Post(harness.ServersPath, harness.Object{"name": "typo", "headers": p.plant("a header in the wrong shape")})).Want(http.StatusBadRequest)
	p.keep(admin.Post(harness.ServersPath, harness.Object{"name": "typo", "url": "http://ada:" + p.plant("a password in a broken URL") + "@127.0.0.1:port/"})).Want(http.StatusBadRequest)

	local := harness.StdioServer(p.t, "local", "--api-key", p.plant("a server's argument"))
	local["env"] = harness.Object{"TOKEN": p.plant("a server's variable")}
	p.keep(admin.Post(harness.ServersPath, local)).OK()
	p.keep(admin.Post(harness.ServersPath+"/local/grants/agent", harness.Object{"agent_id": "default"})).OK()
	p.keep(admin.Post(harness.ServersPath+"/local/tools/crash/call", harness.Object{})).Shows("was refused") // it prints its token
}

// useWorkflow stores, in a run, the error of a provider that quotes its key.
func (p *secretCheck) useWorkflow() {
	admin := p.Operator()
	admin.Post("/v1/workflows", harness.Object{"slug": "search", "definition": harness.Object{
		"nodes": []harness.Object{
			{"id": "start", "type": "start"},
			{"id": "ask", "type": "tool", "tool": "web_search", "arguments": harness.Object{"query": "anything"}, "retries": 0},
			{"id": "end", "type": "end"},
		},
		"edges": []harness.Object{{"from": "start", "to": "ask"}, {"from": "ask", "to": "end"}},
	}}).OK()
	admin.Post("/v1/workflows/search/publish", harness.Object{"version": 1}).OK()
	var run struct{ ID, Status string }
	admin.Post("/v1/workflows/search/run", harness.Object{"input": harness.Object{}}).OK().Decode(&run)
	harness.Eventually(p.t, "the run fails", func() bool {
		p.keep(admin.Get("/v1/workflows/runs/" + run.ID)).OK().Decode(&run)
		return run.Status == "failed"
	})
}

func (p *secretCheck) backUp() {
	file := filepath.Join(p.t.TempDir(), "backup.age")
	command := p.CLI("backup", file)
	command.Env = command.Env.With(harness.Env{"DEWEE_BACKUP_PASSPHRASE": p.plant("a backup's passphrase")})
	p.outputs["dewee backup"] = command.MustRun(p.t)
	archive, err := os.ReadFile(file)
	p.check(err)
	p.outputs["the backup"] = string(archive)
}

func (p *secretCheck) useProviders() {
	admin := p.Operator()
	model := modeltest.Start(p.t, func(modeltest.Request) modeltest.Reply { return modeltest.Say("Done.") })
	p.keep(admin.Post("/v1/providers", harness.Object{"name": "careless", "base_url": p.echo.URL, "api_key": p.plant("a failing provider's key")})).OK()
	p.keep(admin.Post("/v1/providers", harness.Object{"name": "local", "base_url": model.BaseURL, "api_key": p.plant("a provider's key")})).OK()
	member := admin.CreateKey("ada@example.test", "operator.write")
	p.secrets["a member's key"] = member.Secret
	for _, models := range [][]string{{"local/m"}, {"careless/m", "local/m"}} {
		admin.Do(http.MethodPut, "/v1/default-models", harness.Object{"models": models}).OK()
		p.keep(p.Client().As(member.Secret).Post("/v1/agents/default/turns", harness.Object{"message": "Hello."}))
	}
}

// readEverything reads everything that the operator can, since the operator sees more than anyone else.
func (p *secretCheck) readEverything() {
	admin, owner := p.Operator(), p.Visitor()
	for _, path := range []string{
		"traces?limit=100", "audit?limit=100", "api-keys", "members", "oauth/apps", "oauth/clients", "providers", "conversations", "diagnosis",
		"mcp/public/status", "mcp/servers", "mcp/servers/web/tools", "mcp/servers/web/context-credentials/api",
	} {
		p.keep(admin.Get("/v1/" + path)).OK()
	}
	for _, trace := range admin.Traces("limit=100") {
		p.keep(admin.Get("/v1/traces/" + trace.ID)).OK()
	}
	owner.SignIn(harness.OwnerName, harness.Password).OK()
	for _, page := range []string{"/traces", "/audit", "/keys", "/"} {
		p.keep(owner.Page(page)).OK()
	}
	p.keep(admin.At(p.Runtimes[0].URL).Get("/metrics")).OK()
	doctor := p.CLI("doctor").Run(p.t)
	p.outputs["dewee doctor"] = doctor.Stdout + doctor.Stderr

	sealing := harness.Object{"passphrase": p.plant("an export's passphrase")}
	for _, export := range []*harness.Response{admin.Get("/v1/mcp/export"), admin.Post("/v1/mcp/export", sealing)} {
		unzipped, err := gzip.NewReader(strings.NewReader(export.OK().Body))
		p.check(err)
		files, err := io.ReadAll(unzipped)
		p.check(err)
		p.outputs["the exported servers"] += string(files)
	}
}

// readStorage reads the files, which also hold what was overwritten or deleted.
func (p *secretCheck) readStorage() {
	if p.DSN == "" {
		p.check(filepath.WalkDir(p.DataDir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			p.outputs["the database"] += string(content)
			return err
		}))
		return
	}
	database, err := sql.Open("postgres", p.DSN)
	p.check(err)
	defer database.Close()
	_, err = database.Exec(`CHECKPOINT`)
	p.check(err)
	// Long values are compressed in their pages, so the rows are read as well.
	var pages, rows []byte
	p.check(database.QueryRow(`
		SELECT string_agg(pg_read_binary_file(pg_relation_filepath(oid)), ''),
			string_agg(query_to_xml('TABLE ' || oid::regclass, false, false, '')::text, '')
		FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace`).Scan(&pages, &rows))
	p.outputs["the database"] = string(pages) + string(rows)
}

func (p *secretCheck) search() {
	// Check that the outputs were captured and the secrets were used. Otherwise the search could not fail.
	for where, known := range map[string]string{
		"the database": "ada@example.test", "the logs": "request_id", "the exported servers": "X-Team", "dewee doctor": "provider careless",
	} {
		if !strings.Contains(p.outputs[where], known) {
			p.t.Errorf("%q is not in %s", known, where)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, what := range []string{"Brave's key", "Tavily's key", "a server's header", "a token in a server's URL", "a channel's key", "a failing provider's key"} {
		if !strings.Contains(p.echoed.String(), p.secrets[what]) {
			p.t.Errorf("%s was never sent", what)
		}
	}

	for what, secret := range p.secrets {
		// Search for the end of the secret, since its prefix may be shown.
		end := secret[max(len(secret)-20, 0):]
		for where, output := range p.outputs {
			for _, form := range []string{end, hex.EncodeToString([]byte(end)), base64.RawStdEncoding.EncodeToString([]byte(secret[:len(secret)/3*3]))} {
				if at := strings.Index(output, form); at >= 0 {
					p.t.Errorf("%s is in %.80s: %q", what, where, output[max(at-160, 0):at+len(form)])
				}
			}
		}
	}
}

func (p *secretCheck) check(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
