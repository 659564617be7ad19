package outside

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	exampleDomain = "mcp.example.com"

	howToWriteExamples = `A page's curl commands run as written, in order, against a new instance with every MCP switch on. To fix the page:
  - Call https://mcp.example.com or http://127.0.0.1:8080, or the runtime itself at http://127.0.0.1:18790.
  - Unless the answer is 2xx, begin a comment just before the command with its status: "# 401: no token".
  - Use only $GOCLAW_GATEWAY_TOKEN, $DEWEE_SERVER, you@example.com's keys $DEWEE_API_KEY (operator scopes),
    $DEWEE_MCP_TOKEN and $DEWEE_WORKSPACE_TOKEN, and variables that an earlier curl command sets. No other command is run.
  - Rely only on the agent "default", the document ops/deploy.md, the skill incident-review, the files in examples/,
    and what earlier curl commands made.`
)

var (
	callsInstance = regexp.MustCompile(`https://mcp\.example\.com|http://127\.0\.0\.1:(8080|18790)|\$\{?DEWEE_SERVER`)
	statusLine    = regexp.MustCompile(`(?m)^HTTP/\S+ (\d+)`)
	mcpFailure    = regexp.MustCompile(`"isError":\s*true|"error":\s*\{\s*"code":\s*-\d`)
)

func TestCurlExamples(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"bash", "curl", "jq"} {
		if _, err := exec.LookPath(program); err != nil {
			testenv.Missing(t, program, "install "+program)
		}
	}
	readme, _ := filepath.Glob(filepath.Join(harness.Root(), "README.md"))
	docs, _ := filepath.Glob(filepath.Join(harness.Root(), "docs", "*", "*.md"))
	total := 0
	for _, path := range append(readme, docs...) {
		page, err := os.ReadFile(path)
		assert.NoError(t, err)
		examples := findExamples(string(page))
		if total += len(examples); len(examples) == 0 {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			shell := newReadersShell(t)
			for _, e := range examples {
				if problem := shell.run(t, e); problem != "" {
					t.Errorf("%s:%d:\n%s\n%s", path, e.line, e.command, problem)
				}
			}
			if t.Failed() {
				t.Log(howToWriteExamples)
			}
		})
	}
	if total == 0 {
		t.Error("the docs have no curl command")
	}
}

// A readersShell is the shell of someone who follows a page of the docs. Its .curlrc sends every
// connection to the test's instance, so that commands need no rewriting.
type readersShell struct{ bash harness.Command }

func newReadersShell(t *testing.T) readersShell {
	t.Helper()
	in := harness.Start(t, harness.Options{Layout: harness.Split, Env: harness.RaisedLimits().With(harness.Env{
		"GOCLAW_PUBLIC_URL":                 "https://" + exampleDomain,
		"GOCLAW_MCP_PUBLIC_OAUTH_ENABLED":   "1",
		"GOCLAW_MCP_WORKSPACE_ENABLED":      "1",
		"GOCLAW_MCP_WORKSPACE_CONFIG_WRITE": "1",
	})})
	secure := startSecureGateway(t, exampleDomain, testenv.FreeAddress(t), in.Runtimes[0])

	home := harness.TempDir(t)
	assert.NoError(t, os.CopyFS(filepath.Join(home, "examples"), os.DirFS(filepath.Join(harness.Root(), "examples"))))
	in.CLI("skills", "upload", filepath.Join(home, "examples/skills/incident-review")).MustRun(t)
	in.Operator().PutDocument("default", harness.Document{Path: "ops/deploy.md", Content: "# Deploying\nWe deploy on Tuesdays."})
	key := func(scopes ...string) string { return in.Operator().CreateKey("you@example.com", scopes...).Secret }

	assert.NoError(t, os.WriteFile(filepath.Join(home, ".curlrc"), fmt.Appendf(nil, `
		connect-to = "%s:443:%s"
		connect-to = "127.0.0.1:18790:%s"
		connect-to = "::%s"
		cacert = %q
		dump-header = %q
		max-time = 30
		no-progress-meter
		`, exampleDomain, secure.address, hostPort(in.Runtimes[0].URL), hostPort(in.URL), secure.rootFile, filepath.Join(home, ".headers")), 0o600))
	return readersShell{harness.Command{Path: "bash", Dir: home, Env: harness.Env{
		"HOME":                  home,
		"PATH":                  os.Getenv("PATH"),
		"DEWEE_SERVER":          "https://" + exampleDomain,
		"GOCLAW_GATEWAY_TOKEN":  in.Token,
		"DEWEE_API_KEY":         key("operator.read", "operator.write", "operator.admin"),
		"DEWEE_MCP_TOKEN":       key("mcp.tools.read", "mcp.tools.write"),
		"DEWEE_WORKSPACE_TOKEN": key("workspace.read", "workspace.memory", "workspace.configure"),
	}}}
}

// run returns what is wrong with the example, if anything.
func (s readersShell) run(t *testing.T, e example) (problem string) {
	t.Helper()
	if !callsInstance.MatchString(e.command) {
		return "It does not call the instance, so it was not run."
	}
	// Variables last from one command to the next, and an unset one is an error.
	s.bash.Args = []string{"--norc", "-auc", ": >.headers; touch .variables; . ./.variables; trap 'export -p >.variables' EXIT\n" + e.command}
	output := s.bash.Run(t)
	headers, err := os.ReadFile(filepath.Join(s.bash.Dir, ".headers"))
	assert.NoError(t, err)
	var status string
	for _, match := range statusLine.FindAllStringSubmatch(string(headers), -1) {
		status = match[1]
	}
	switch want := cmp.Or(e.status, "2"); {
	case !strings.HasPrefix(status, want):
		problem = fmt.Sprintf("It got %s, not %s.", cmp.Or(status, "no answer"), cmp.Or(e.status, "2xx"))
	case status[0] == '2' && output.ExitCode != 0:
		problem = fmt.Sprintf("It exited with %d.", output.ExitCode)
	case status[0] == '2' && mcpFailure.MatchString(output.Stdout):
		problem = "It got an MCP error."
	default:
		return ""
	}
	return fmt.Sprintf("%s\n%.1000s%s", problem, output.Stdout, output.Stderr)
}

func TestAWrongCurlExampleIsCaught(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		testenv.Missing(t, "curl", "install curl")
	}
	shell := newReadersShell(t)
	const call = `curl https://mcp.example.com/mcp/server -H "Authorization: Bearer $DEWEE_MCP_TOKEN" -H 'Content-Type: application/json' -d `
	for e, want := range map[example]string{
		{command: "curl http://127.0.0.1:8080/mcp/server"}:                     "It got 401, not 2xx",
		{command: "curl http://127.0.0.1:18790/readyz", status: "404"}:         "It got 200, not 404",
		{command: "curl http://127.0.0.1:8080/v1/$UNSET"}:                      "UNSET: unbound variable",
		{command: "curl --version"}:                                            "was not run",
		{command: call + `'{"jsonrpc":"2.0","id":1,"method":"tools/absent"}'`}: "MCP error",
	} {
		assert.Contains(t, shell.run(t, e), want)
	}
	assert.Equal(t, "setting a variable", shell.run(t, example{command: "BODY=$(curl $DEWEE_SERVER/health)"}), "")
	assert.Equal(t, "using it", shell.run(t, example{command: `test -n "$BODY" && curl $DEWEE_SERVER/health`}), "")
}
