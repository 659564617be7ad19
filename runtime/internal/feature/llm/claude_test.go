package llm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault/faulttest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/access"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tenant/tenanttest"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
)

// These tests use a shell script as the Claude CLI, to reach states that the real CLI cannot be put
// in. tests/peers runs the real CLI.

func started(status string) string {
	return `echo '{"type":"system","subtype":"init","mcp_servers":[{"name":"dewee-bridge","status":"` + status + `"}]}'` + "\n"
}

func says(text string) string {
	return `echo '{"type":"stream_event","event":{"type":"content_block_delta","delta":{"type":"text_delta","text":"` + text + `"}}}'` + "\n"
}

const (
	succeeds = `echo '{"type":"result","subtype":"success","result":"hi"}'` + "\n"
	hangs    = "sleep 600\n"
)

func TestClaudeStates(t *testing.T) {
	up := started("connected")
	for name, c := range map[string]struct {
		script, text, code, words string
		fallsBack                 bool
	}{
		"failed":           {started("failed") + says("hi") + succeeds, "", CodeBridgeUnavailable, "failed", false},
		"needs-auth":       {started("needs-auth") + says("hi") + hangs, "", CodeBridgeUnavailable, "needs-auth", false},
		"disabled":         {started("disabled") + hangs, "", CodeBridgeUnavailable, "disabled", false},
		"not listed":       {`echo '{"type":"system","subtype":"init","mcp_servers":[]}'` + "\n" + hangs, "", CodeBridgeUnavailable, "does not list", false},
		"no list":          {says("hi") + succeeds, "", CodeBridgeUnavailable, "does not list", false},
		"exit after text":  {up + says("Half") + "echo crashed >&2; exit 3", "Half", CodeFailed, "exited with status 3 (crashed)", false},
		"exit at the end":  {up + says("hi") + succeeds + "exit 1", "hi", CodeFailed, "status 1", false},
		"tools for ever":   {up + `yes '{"type":"assistant","message":{"content":[{"type":"tool_use"}]}}'`, "", CodeTooManyToolCalls, "50 times", false},
		"not JSON":         {"echo Welcome\n" + hangs, "", CodeBadOutput, "(Welcome)", true},
		"endless line":     {up + `yes | tr -d '\n'`, "", CodeBadOutput, "4 MiB", true},
		"no result":        {up, "", CodeBadOutput, "no result", true},
		"secrets in error": {`echo "$ANTHROPIC_API_KEY" ` + bridgeToken + ` >&2; exit 1`, "", CodeFailed, "([hidden] [hidden])", true},
		"words alone":      {up + `echo '{"type":"result","is_error":true,"result":"Claude AI usage limit reached"}'`, "", CodeUsageLimit, "usage limit", true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t).neighbor("acme")
			w.fakeClaude(c.script)
			w.add(Definition{Name: "claude-cli", APIKey: testKey})
			w.scripted("two", modeltest.Say("second"))
			got := w.turn()
			if c.fallsBack {
				got.want(t, "second", c.code, "ok")
			} else {
				got.want(t, c.text, c.code)
			}
			faulttest.WantCode(t, got.attempts[0].Err, c.code, c.words)
		})
	}
}

func TestARefusedClaudeFallsBackAndCoolsDown(t *testing.T) {
	refused := func(status string) string {
		return `echo '{"type":"result","is_error":true,"result":"No","api_error_status":` + status + `}'; exit 1`
	}
	const planUsedUp = `echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":9000000000}}'` + "\n"
	for code, script := range map[string]string{
		CodeAuthentication: refused("401"),
		CodeRateLimit:      refused("429"),
		CodeUsageLimit:     planUsedUp + refused("429"),
	} {
		t.Run(code, func(t *testing.T) {
			w := newWorkspace(t).neighbor("acme")
			w.fakeClaude(started("connected") + script)
			w.add(Definition{Name: "claude-cli", APIKey: testKey})
			w.scripted("two", modeltest.Say("second"))
			w.turn().want(t, "second", code, "ok")
			w.turn().want(t, "second", CodeCoolingDown, "ok")
		})
	}
}

func TestWhatClaudeIsGiven(t *testing.T) {
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "the operator's")
	t.Setenv("GOCLAW_ENCRYPTION_KEY", "the operator's")
	w, out := newWorkspace(t).neighbor("acme"), t.TempDir()
	w.fakeClaude(`pwd >` + out + `/home; echo "$@" >` + out + `/args; env >` + out + `/env; cat >` + out + `/input; cp mcp.json instructions.txt ` + out + "\n" + started("connected") + succeeds)
	w.add(Definition{Name: "claude-cli", APIKey: "sk-ant-oat01-token\n"})
	w.turn(func(r *Request) { r.SystemPrompt, r.History = "Be brief.", []Message{{User, "Earlier"}} }).want(t, "hi", "ok")

	saw := func(name string) string { return string(assert.Must(os.ReadFile(filepath.Join(out, name)))) }
	for _, given := range [][2]string{
		{"env", "CLAUDE_CODE_OAUTH_TOKEN=sk-ant-oat01-token\n"}, {"env", "ANTHROPIC_MODEL=m\n"}, {"env", "HOME=" + saw("home")},
		{"input", "Earlier"}, {"input", "Hello"}, {"mcp.json", bridgeToken}, {"instructions.txt", "Be brief."},
	} {
		if name, want := given[0], given[1]; !strings.Contains(saw(name), want) || strings.Contains(saw("args"), want) {
			t.Errorf("%q should be in %s, and not among the arguments: %s", want, name, saw(name))
		}
	}
	if env := saw("env"); strings.Contains(env, "operator") || strings.Contains(env, "ANTHROPIC_API_KEY") {
		t.Errorf("the environment is %s", env)
	}
	if _, err := os.Stat(strings.TrimSpace(saw("home"))); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the home is left: %v", err)
	}
}

func TestOnlyTheDefaultTenantStartsWithClaude(t *testing.T) {
	w, ctx := newWorkspace(t), t.Context()
	faulttest.WantCode(t, w.turn().err, CodeNoModel, "dewee providers add")
	w.fakeClaude(started("connected") + `echo "{\"type\":\"result\",\"result\":\"key=$ANTHROPIC_API_KEY\"}"`)
	w.turn().want(t, "key=", "ok")
	assert.Must(w.Create(ctx, w.admin, Definition{Name: "mine", Type: TypeClaudeCLI, APIKey: "own"}))
	w.turn().want(t, "key=own", "ok")

	other := w.neighbor("other")
	admin := tenanttest.Member(t, w.db, other.admin, "ada", access.Admin)
	faulttest.WantCode(t, other.turn().err, CodeNoModel, "")
	faulttest.WantCode(t, assert.ErrorOf(w.SetDefaults(ctx, admin, DefaultsChange{Models: []string{"claude-cli"}})), "invalid_input", "no provider")
	faulttest.WantCode(t, assert.ErrorOf(w.Create(ctx, admin, Definition{Name: "claude-cli"})), "invalid_input", "own API key")
	faulttest.WantCode(t, assert.ErrorOf(w.Create(ctx, admin, Definition{Name: "claude-cli", APIKey: "k", BaseURL: "https://models.invalid"})), "forbidden", "gateway token")

	w.options.ClaudeCLI = filepath.Join(t.TempDir(), "missing")
	faulttest.WantCode(t, w.turn().err, CodeCLIUnavailable, "GOCLAW_CLAUDE_CLI_PATH")
}

func TestEndingATurnEndsClaude(t *testing.T) {
	w := newWorkspace(t)
	w.fakeClaude("trap '' TERM\n" + started("connected") + says(`'$$'`) + hangs)
	ctx, cancel := context.WithCancel(t.Context())
	got := w.turnUntil(ctx, func(r *Request) {
		r.OnText = func(string) {
			defer cancel()
			queued, giveUp := context.WithTimeout(ctx, 300*time.Millisecond)
			defer giveUp()
			if second := w.turnUntil(queued); second.text != "" || !errors.Is(second.err, context.DeadlineExceeded) {
				t.Errorf("a turn past the cap on processes gave %q, %v", second.text, second.err)
			}
		}
	})
	if pid := assert.Must(strconv.Atoi(got.text)); !errors.Is(got.err, context.Canceled) || syscall.Kill(pid, 0) == nil {
		t.Errorf("got %v, and the process may still run", got.err)
	}

	w.options.IdleTimeout = 300 * time.Millisecond
	faulttest.WantCode(t, w.turn().err, CodeTimeout, "sent nothing")
}
