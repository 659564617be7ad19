package peers

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestClaudeCode(t *testing.T) {
	sandboxed(t, func(t *testing.T, box sandbox) {
		instance, key := startWorkspace(t)
		snippet := instance.CLI("mcp", "connect-config", "--client", "claude", "--agent", agent).MustRun(t)
		claude := func(t *testing.T, key string, args ...string) harness.Command {
			t.Helper()
			run := box.command(t, installed("@anthropic-ai/claude-code/cli-wrapper.cjs"), args...)
			run.Env = run.Env.With(harness.Env{"DEWEE_MCP_TOKEN": key, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
			testenv.WriteFile(t, filepath.Join(run.Dir, ".mcp.json"), snippet)
			// This setting is the user's approval of the project's MCP server.
			testenv.WriteFile(t, filepath.Join(run.Env["HOME"], ".claude", "settings.json"), `{"enabledMcpjsonServers": ["dewee"]}`)
			return run
		}

		t.Run("connects", func(t *testing.T) {
			assert.Contains(t, claude(t, key, "mcp", "list").MustRun(t), instance.URL+"/mcp/server", " Connected")
		})
		t.Run("not with a wrong key", func(t *testing.T) {
			listed := claude(t, wrongKey, "mcp", "list").Run(t).Stdout
			assert.Contains(t, listed, instance.URL+"/mcp/server", "Failed to connect")
		})
		t.Run("asks to sign in", func(t *testing.T) {
			instance.Restart(harness.OAuthOn())
			run := claude(t, "", "mcp", "list")
			testenv.WriteFile(t, filepath.Join(run.Dir, ".mcp.json"), signInSnippet(t, instance, "claude"))
			assert.Contains(t, run.Run(t).Stdout, instance.URL+"/mcp/server?agent="+agent, "Needs authentication")
		})
		t.Run("signs in", func(t *testing.T) {
			// Register a client first. By default Claude Code uses a client ID metadata document,
			// which cannot be fetched here.
			var app harness.App
			instance.Operator().Post("/v1/oauth/clients", harness.Object{"name": "Claude Code", "redirect_uris": []string{"http://localhost/callback"}}).
				Want(http.StatusCreated).Decode(&app)
			run := claude(t, "", "mcp", "list")
			testenv.WriteFile(t, filepath.Join(run.Dir, ".mcp.json"),
				strings.Replace(signInSnippet(t, instance, "claude"), `"url":`, `"oauth": {"clientId": "`+app.ID+`"}, "url":`, 1))
			// Claude Code signs in only at a terminal. script provides one, and the named pipe keeps its input open.
			login := harness.NewProcess(t, harness.Command{
				Path: "/bin/sh", Dir: run.Dir, Env: run.Env.With(harness.Env{"PATH": "/usr/bin:/bin", "NODE": run.Path, "CLAUDE": run.Args[0]}),
				Args: []string{"-c", `mkfifo keys && exec script -qefc 'stty cols 2000; "$NODE" "$CLAUDE" mcp login dewee' /dev/null <>keys`},
			}, "")
			login.Launch()
			page := regexp.MustCompile(`/oauth/authorize\?[\w.~%&=+*-]*client_id=` + app.ID + `[\w.~%&=+*-]*`)
			harness.Eventually(t, "it prints the page to open", func() bool { return page.MatchString(login.Logs()) || !login.Running() })
			flow := harness.Flow{Path: page.FindString(login.Logs())}
			if flow.Path == "" {
				t.Fatalf("it named no page:\n%s", login.Logs())
			}
			callback := flow.Answer(instance.SignedIn(person, "member"), "allow").Redirected()
			harness.NewClient(t, "").Get(callback.String()).OK()
			if login.Wait() != 0 {
				t.Fatalf("it did not finish:\n%s", login.Logs())
			}
			assert.Contains(t, run.MustRun(t), " Connected")
		})
		t.Run("calls a tool", func(t *testing.T) {
			model := httptest.NewServer(http.HandlerFunc(scriptedClaude))
			defer model.Close()
			run := claude(t, key, "-p", question, "--tools", "", "--allowedTools", "mcp__dewee")
			run.Env = run.Env.With(harness.Env{"ANTHROPIC_BASE_URL": model.URL, "ANTHROPIC_API_KEY": "unused"})
			assert.Contains(t, run.MustRun(t), notePath, answer)
		})
	})
}

// scriptedClaude stands in for the Messages API. It calls memory_search if it is
// offered, and then repeats the tool's result.
func scriptedClaude(w http.ResponseWriter, r *http.Request) {
	const search = "mcp__dewee__memory_search"
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Tools    json.RawMessage
		Messages json.RawMessage
	}
	if r.URL.Path != "/v1/messages" || json.Unmarshal(body, &request) != nil {
		http.NotFound(w, r)
		return
	}
	block, stop := harness.Object{"type": "text", "text": ""}, "end_turn"
	delta := harness.Object{"type": "text_delta", "text": "I was not offered " + search}
	if _, result, called := strings.Cut(string(request.Messages), `"tool_result"`); called {
		delta["text"] = result
	} else if strings.Contains(string(request.Tools), search) {
		block, stop = harness.Object{"type": "tool_use", "id": "toolu_1", "name": search, "input": harness.Object{}}, "tool_use"
		delta = harness.Object{"type": "input_json_delta", "partial_json": fmt.Sprintf(`{"query": %q}`, question)}
	}
	usage := harness.Object{"input_tokens": 1, "output_tokens": 1}
	message := harness.Object{"id": "msg_" + stop, "type": "message", "role": "assistant", "model": "scripted", "content": []string{}, "usage": usage}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range []harness.Object{
		{"type": "message_start", "message": message},
		{"type": "content_block_start", "index": 0, "content_block": block},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": harness.Object{"stop_reason": stop}, "usage": usage},
		{"type": "message_stop"},
	} {
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", event["type"], data)
	}
}
