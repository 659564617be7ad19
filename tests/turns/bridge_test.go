package turns

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// standIn is a fake Claude CLI, for behaviour that the real one cannot be made to show. The last
// word of its message selects the behaviour. On "hold" it writes its MCP settings and its PID to
// its own folder, and waits for the file "release" to appear there.
const standIn = `#!/bin/sh
PATH=/usr/bin:/bin
here=$(dirname "$0")
message=$(cat)
say() { echo '{"type":"assistant","message":{"content":[{"type":"text","text":"'"$1"'"}]}}'; }
echo '{"type":"system","subtype":"init","mcp_servers":[{"name":"dewee-bridge","status":"connected"}]}'
case $message in
*prose) echo 'Welcome! This is not JSON.' ;;
*flood) head -c 40000000 /dev/zero | tr '\0' x ;;
*crash) say 'Half an'; exit 3 ;;
*hold)
	cp mcp.json "$here/mcp.json"
	echo $$ >"$here/pid"
	say 'Let me think'
	until [ -e "$here/release" ]; do sleep 0.1; done
	;;
esac
echo '{"type":"result","subtype":"success","result":"Done"}'
`

// bridged is an instance whose default model is the stand-in.
type bridged struct {
	*harness.Instance

	t      *testing.T
	folder string
}

func startBridged(t *testing.T, options harness.Options) bridged {
	folder := t.TempDir()
	path := filepath.Join(folder, "claude")
	if err := os.WriteFile(path, []byte(standIn), 0o700); err != nil {
		t.Fatal(err)
	}
	options.Env = options.Env.With(harness.Env{"GOCLAW_CLAUDE_CLI_PATH": path, "GOCLAW_SANDBOX_PATHS": folder})
	return bridged{harness.Start(t, options), t, folder}
}

func (b bridged) read(name string) []byte {
	content, err := os.ReadFile(filepath.Join(b.folder, name))
	if err != nil {
		b.t.Fatal(err)
	}
	return content
}

// pass is the bridge's URL and headers, as they were given to the CLI.
type pass struct {
	URL     string
	Headers map[string]string
}

func (b bridged) hold(c harness.Client) (events, pass) {
	held := hold(b.t, c, "")
	var settings struct{ MCPServers map[string]pass }
	if err := json.Unmarshal(b.read("mcp.json"), &settings); err != nil {
		b.t.Fatal(err)
	}
	return held, settings.MCPServers["dewee-bridge"]
}

func (p pass) with(name, value string) pass {
	p.Headers = maps.Clone(p.Headers)
	p.Headers[name] = value
	return p
}

func (p pass) at(origin string) pass { return pass{origin + "/mcp/bridge", p.Headers} }

func (p pass) mcp(t *testing.T, era harness.Era) harness.MCP {
	c := harness.NewClient(t, strings.TrimSuffix(p.URL, "/mcp/bridge"))
	for name, value := range p.Headers {
		c = c.With(name, value)
	}
	mcp := c.MCP(era)
	mcp.Path = "/mcp/bridge"
	return mcp
}

func (p pass) wantStatus(t *testing.T, what string, status int) {
	t.Helper()
	if got := p.mcp(t, harness.Era2025).Do("tools/list", nil); got.Status != status {
		t.Errorf("%s: want %d, got %d %.200s", what, status, got.Status, got.Body)
	}
}

func TestTheBridgeServesATurnsToolsAsItsUser(t *testing.T) {
	b := startBridged(t, harness.Options{})
	const user = "zoë ${home}@example.test"
	b.Operator().PutDocument("default", harness.Document{Path: "hers.md", Content: "Oolong tea.", UserID: user})
	b.Operator().PutDocument("default", harness.Document{Path: "his.md", Content: "Mint tea.", UserID: bob})
	c := b.Client().As(b.Operator().CreateKey(user, "operator.write").Secret)
	held, pass := b.hold(c)
	assert.Lacks(t, fmt.Sprint(pass.Headers), "${")
	if where, err := url.Parse(pass.URL); err != nil || where.Hostname() != "127.0.0.1" {
		t.Errorf("the bridge is at %s", pass.URL)
	}
	harness.InBothEras(t, func(t *testing.T, era harness.Era) {
		mcp := pass.with("X-GoClaw-User-Id", bob).with("X-Dewee-Agent", "other").mcp(t, era)
		wantTools(t, mcp.ToolNames(), publicTools, turnOnlyTools)
		if hits := mcp.Call("memory_search", object{"query": "tea"}).Hits(); len(hits) != 1 || hits[0].Path != "hers.md" {
			t.Errorf("hits: %+v", hits)
		}
		assert.Contains(t, mcp.Call("session_status", object{}).Tool().Text(), held.SessionID)
	})
	if err := os.WriteFile(filepath.Join(b.folder, "release"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, traceOf(t, c, held.TraceID).steps(), ":completed tool_call:memory_search:completed tool_call:session_status:completed")
	pass.wantStatus(t, "after the turn has completed", http.StatusUnauthorized)
}

func TestTheBridgeRefusesAllButARunningTurnsOwnHeaders(t *testing.T) {
	b := startBridged(t, harness.Options{Env: harness.RaisedLimits()})
	operator := b.Operator()
	_, other := b.hold(b.Client().As(operator.CreateKey(bob, "operator.write").Secret))
	key := operator.CreateKey(alice, "operator.write")
	held, good := b.hold(b.Client().As(key.Secret))
	good.wantStatus(t, "as given", http.StatusOK)

	if len(good.Headers) != 8 {
		t.Fatalf("the headers are %v", good.Headers)
	}
	for name, value := range good.Headers {
		good.with(name, "").wantStatus(t, "without "+name, http.StatusUnauthorized)
		good.with(name, value+"0").wantStatus(t, "with an altered "+name, http.StatusUnauthorized)
		if other.Headers[name] != value {
			good.with(name, other.Headers[name]).wantStatus(t, "with another turn's "+name, http.StatusUnauthorized)
		}
	}
	pass{good.URL, map[string]string{"Authorization": "Bearer " + b.Token}}.wantStatus(t, "the gateway token alone", http.StatusUnauthorized)
	keys := []harness.Key{key, operator.CreateKey("", "operator.admin")}
	for scope := range strings.FieldsSeq("operator.read operator.admin mcp.tools.read mcp.tools.write workspace.read workspace.memory workspace.configure") {
		keys = append(keys, operator.CreateKey(scope+"@example.test", scope))
	}
	for _, key := range keys {
		good.with("Authorization", "Bearer "+key.Secret).wantStatus(t, "an API key", http.StatusUnauthorized)
	}
	good.with("Origin", b.URL).wantStatus(t, "from a browser", http.StatusForbidden)
	good.at(b.URL).wantStatus(t, "through the gateway", http.StatusNotFound)
	listener := operator.At(strings.TrimSuffix(good.URL, "/mcp/bridge"))
	for _, path := range []string{"/v1/agents", "/mcp/server", "/mcp/bridge/"} {
		listener.Get(path).Want(http.StatusNotFound)
	}
	good.wantStatus(t, "after all that", http.StatusOK)

	pid, _ := strconv.Atoi(strings.TrimSpace(string(b.read("pid"))))
	operator.Post("/v1/conversations/"+held.SessionID+"/cancel", nil).OK()
	good.wantStatus(t, "after the turn was cancelled", http.StatusUnauthorized)
	other.wantStatus(t, "the other turn's", http.StatusOK)
	held.wantError("turn_cancelled")
	harness.Eventually(t, "the cancelled turn's process ends", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestTheBridgeRefusesAnExpiredSignature(t *testing.T) {
	b := startBridged(t, harness.Options{Env: harness.Env{"GOCLAW_TURNS_TIMEOUT_SECONDS": "8"}})
	held, pass := b.hold(b.Operator())
	expiry, _ := strconv.ParseInt(pass.Headers["X-Bridge-Expiry"], 10, 64)
	held.wantError("turn_timeout")
	if now := time.Now().Unix(); expiry == 0 || expiry > now {
		t.Errorf("at %d the turn is over, and its signature lasts until %d", now, expiry)
	}
	pass.wantStatus(t, "expired", http.StatusUnauthorized)
}

func TestTheRuntimesOwnPortHasNoBridge(t *testing.T) {
	b := startBridged(t, harness.Options{Layout: harness.Serve})
	_, pass := b.hold(b.Operator())
	pass.wantStatus(t, "on its own listener", http.StatusOK)
	pass.at(b.URL).wantStatus(t, "on the runtime's port", http.StatusNotFound)
}

func TestACLIThatMisbehavesFailsTheTurn(t *testing.T) {
	b := startBridged(t, harness.Options{})
	c := b.Operator()
	assert.Contains(t, wantFailedTurn(t, c, "prose", http.StatusServiceUnavailable, "model_bad_output").Error, "JSON")
	assert.Contains(t, wantFailedTurn(t, c, "flood", http.StatusServiceUnavailable, "model_bad_output").Error, "line")
	crashed := wantFailedTurn(t, c, "crash", http.StatusServiceUnavailable, "model_failed")
	if spans := traceOf(t, c, crashed.TraceID).Spans; len(spans) != 1 || spans[0].Text != "Half an" {
		t.Errorf("spans: %+v", spans)
	}
}

func TestAMissingCLIFailsTheTurn(t *testing.T) {
	b := startBridged(t, harness.Options{})
	if err := os.Remove(filepath.Join(b.folder, "claude")); err != nil {
		t.Fatal(err)
	}
	assert.Contains(t, wantFailedTurn(t, b.Operator(), "hi", http.StatusServiceUnavailable, "claude_cli_unavailable").Error, "GOCLAW_CLAUDE_CLI_PATH")
}
