package peers

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dewee-mcp/dewee/runtime/testenv"
	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

const (
	anthropicKey = "sk-ant-api03-for-tests"
	planToken    = "sk-ant-oat01-for-tests"
	backupAnswer = "The backup model answers."
)

func claudeProgram() string {
	return installed("@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/claude")
}

// claudeHost is an instance whose Claude CLI is the given program.
type claudeHost struct{ *harness.Instance }

func (s sandbox) startClaudeHost(t *testing.T, program string) claudeHost {
	t.Helper()
	folder, err := filepath.EvalSymlinks(filepath.Dir(claudeProgram()))
	if err != nil {
		t.Fatal(err)
	}
	return claudeHost{harness.Start(t, harness.Options{Env: harness.Env{
		"PATH":                   strings.Join([]string{filepath.Dir(harness.Gateway.Path(t)), filepath.Dir(s.node), folder, "/usr/bin:/bin"}, ":"),
		"GOCLAW_CLAUDE_CLI_PATH": program, "GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1",
	}})}
}

// claudeWorkspace has the CLI as its first model, and one over HTTP as its second.
type claudeWorkspace struct {
	harness.Client

	t              *testing.T
	claude, backup *modeltest.Model
}

func (h claudeHost) workspace(t *testing.T, slug, key string, script func(modeltest.Request) modeltest.Reply) claudeWorkspace {
	t.Helper()
	h.Operator().For(t).CreateTenant(slug)
	w := claudeWorkspace{Client: h.Operator().For(t).In(slug), t: t, claude: modeltest.Start(t, script), backup: modeltest.Start(t, always(modeltest.Say(backupAnswer)))}
	for _, args := range [][]string{
		{"providers", "add", "claude-cli", "--base-url", w.claude.URL, "--api-key", key},
		{"providers", "add", "backup", "--base-url", w.backup.BaseURL},
		{"agent", "configure", "default", "--instructions", "Answer in one line.", "--model", "claude-cli/haiku", "--model", "backup/m"},
	} {
		h.CLI(append(args, "--tenant", slug)...).MustRun(t)
	}
	return w
}

func always(reply modeltest.Reply) func(modeltest.Request) modeltest.Reply {
	return func(modeltest.Request) modeltest.Reply { return reply }
}

// taken is the result of a turn: its answer or failure, and its trace.
type taken struct {
	Text, Code string
	SessionID  string `json:"session_id"`
	TraceID    string `json:"trace_id"`

	Status string
	Spans  []struct{ Kind, Name, Reason, Error, Text string }
}

func (w claudeWorkspace) ask(message, sessionID string) (turn taken) {
	w.t.Helper()
	w.Post("/v1/agents/default/turns", harness.Object{"message": message, "session_id": sessionID}).Decode(&turn)
	harness.Eventually(w.t, "the trace ends", func() bool {
		w.Get("/v1/traces/" + turn.TraceID).OK().Decode(&turn)
		return turn.Status != "running"
	})
	return turn
}

// wantSteps compares the spans, each written as its name and any reason.
func (turn taken) wantSteps(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, span := range turn.Spans {
		got = append(got, strings.TrimSpace(span.Name+" "+span.Reason))
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("want the spans %q, got %+v", want, turn)
	}
}

func TestTurnsOnClaudeCode(t *testing.T) {
	sandboxed(t, func(t *testing.T, box sandbox) {
		host := box.startClaudeHost(t, claudeProgram())

		t.Run("memory and an external tool", func(t *testing.T) {
			long := strings.Repeat("filler ", 10_000) + "and the end"
			steps := []modeltest.Reply{
				modeltest.Use("memory_search", fmt.Sprintf(`{"query": %q}`, question)),
				modeltest.Use("mcp_tool_search", `{"query": "sum"}`),
				modeltest.Use("mcp_tool_call", `{"name": "mcp_everything__get-sum", "arguments": {"a": 2, "b": 40}}`),
				modeltest.Use("mcp_tool_call", fmt.Sprintf(`{"name": "mcp_everything__echo", "arguments": {"message": %q}}`, long)),
			}
			w := host.workspace(t, "tools", anthropicKey, func(r modeltest.Request) modeltest.Reply {
				if len(r.Results) < len(steps) {
					return steps[len(r.Results)]
				}
				return modeltest.Say(r.Results...)
			})
			w.PutDocument("default", harness.Document{Path: notePath, Content: note})
			host.CLI("mcp", "add", "everything", "--tenant", "tools", "--", "node", serverScript("everything")).MustRun(t)
			// Wait for the server's tools first. A grant waits only briefly for a server to start,
			// and a search does not find the tools of a server that is still starting.
			assert.Contains(t, w.Get(harness.ServersPath+"/everything/tools").OK().Body, "get-sum")
			host.CLI("mcp", "grant", "everything", "--tenant", "tools", "--agent", "default").MustRun(t)

			turn := w.ask(question, "")
			turn.wantSteps(t, "claude-cli/haiku", "memory_search", "mcp_tool_search", "mcp_everything__get-sum", "mcp_everything__echo")
			assert.Contains(t, strings.Replace(turn.Text, long, "<long>", 1), answer, "mcp_everything__get-sum", "is 42", "Echo: <long>")

			asked := w.claude.Requests()[0]
			assert.Contains(t, asked.Key+asked.Model+asked.System, anthropicKey, "claude-haiku", "Answer in one line.")
			allowed := strings.Fields(`mcp_tool_call mcp_tool_search memory_get memory_search memory_write
				session_status sessions_history sessions_list skill_search web_search workflow`)
			if !slices.Equal(slices.Sorted(slices.Values(asked.Tools)), allowed) {
				t.Errorf("the model was offered %v", asked.Tools)
			}
		})

		t.Run("a message stays text", func(t *testing.T) {
			w := host.workspace(t, "text", planToken, always(modeltest.Say("Noted", ".")))
			const message = "/cost of @mcp.json"
			first := w.ask(message, "")
			second := w.ask("And then?", first.SessionID)
			requests := w.claude.Requests()
			if first.Text != "Noted." || second.Text != "Noted." || len(requests) != 2 {
				t.Fatalf("got %+v and %+v", first, second)
			}
			assert.Contains(t, fmt.Sprint(requests[1].Messages), message, "Noted.", "And then?")
			assert.Contains(t, requests[1].Header.Get("Authorization"), planToken)
			if all, _ := json.Marshal(requests); strings.Contains(string(all), "mcpServers") {
				t.Error("the CLI read the file that the message names")
			}
			assert.Contains(t, host.CLI("providers", "test", "claude-cli", "--tenant", "text").MustRun(t), "claude-cli answered")
		})

		t.Run("a failure after text", func(t *testing.T) {
			w := host.workspace(t, "cut", anthropicKey, always(modeltest.Reply{Text: []string{"Half an", " answer"}, Pause: time.Second, Cut: true}))
			turn := w.ask(question, "")
			if turn.wantSteps(t, "claude-cli/haiku model_unreachable"); turn.Status != "error" || !strings.HasPrefix(turn.Spans[0].Text, "Half an") || strings.Count(turn.Spans[0].Text, "Half") > 1 {
				t.Errorf("got %+v", turn)
			}
		})

		t.Run("tools for ever", func(t *testing.T) {
			w := host.workspace(t, "loop", anthropicKey, always(modeltest.Use("memory_search", `{"query": "again"}`)))
			if turn := w.ask(question, ""); turn.Code != "too_many_tool_calls" || len(w.backup.Requests()) > 0 {
				t.Errorf("got %+v", turn)
			}
		})

		t.Run("no key", func(t *testing.T) {
			assert.Contains(t, host.CLI("agent", "chat", "-m", question).Run(t).Stderr, "dewee providers add claude-cli")
		})
	})
}

func TestClaudeCodeFallsBack(t *testing.T) {
	sandboxed(t, func(t *testing.T, box sandbox) {
		host := box.startClaudeHost(t, claudeProgram())
		limited := modeltest.Refuse(http.StatusTooManyRequests, "rate_limit_error", "Slow down")
		planUsedUp := limited.With("Anthropic-Ratelimit-Unified-Status", "rejected").
			With("Anthropic-Ratelimit-Unified-Representative-Claim", "five_hour").
			With("Anthropic-Ratelimit-Unified-Reset", strconv.FormatInt(time.Now().Add(150*time.Minute).Unix(), 10))
		for _, c := range []struct {
			name, key      string
			reply          modeltest.Reply
			code, coolsFor string
		}{
			{"401", anthropicKey, modeltest.Refuse(http.StatusUnauthorized, "authentication_error", "invalid x-api-key"), "model_authentication", ""},
			{"429", anthropicKey, limited, "model_rate_limit", ""},
			{"429-retry-after", anthropicKey, limited.With("Retry-After", "7800"), "model_rate_limit", "2h"}, // the CLI adds up to 25% to the wait
			{"plan-limit", planToken, planUsedUp, "model_usage_limit", "2h"},
			{"no-credit", anthropicKey, modeltest.Refuse(http.StatusBadRequest, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."), "model_usage_limit", ""},
			{"529", anthropicKey, modeltest.Refuse(529, "overloaded_error", "Overloaded"), "model_overloaded", ""},
			{"404", anthropicKey, modeltest.Refuse(http.StatusNotFound, "not_found_error", "model: haiku"), "model_unknown", ""},
		} {
			t.Run(c.name, func(t *testing.T) {
				w := host.workspace(t, c.name, c.key, always(c.reply))
				turn := w.ask(question, "")
				turn.wantSteps(t, "claude-cli/haiku "+c.code, "backup/m")
				assert.Contains(t, turn.Text, backupAnswer)

				asked := len(w.claude.Requests())
				next := w.ask(question, "")
				next.wantSteps(t, "claude-cli/haiku model_cooling_down", "backup/m")
				assert.Contains(t, fmt.Sprint(next.Spans), c.code+", for another "+c.coolsFor)
				if asked == 0 || len(w.claude.Requests()) != asked {
					t.Errorf("the model was asked %d times, and %d after the next turn", asked, len(w.claude.Requests()))
				}
			})
		}
	})
}

func TestClaudeCodeWithTheBridgeDown(t *testing.T) {
	sandboxed(t, func(t *testing.T, box sandbox) {
		// The bridge cannot be stopped by itself, so the CLI is sent to a server that is not one.
		down := httptest.NewServer(http.NotFoundHandler())
		defer down.Close()
		wrapper := filepath.Join(harness.TempDir(t), "claude")
		testenv.WriteFile(t, wrapper, fmt.Sprintf("#!/bin/sh\nsed -i 's,http://[^/]*,%s,' mcp.json\nexec %s \"$@\"\n", down.URL, claudeProgram()))
		if err := os.Chmod(wrapper, 0o700); err != nil {
			t.Fatal(err)
		}
		w := box.startClaudeHost(t, wrapper).workspace(t, "down", anthropicKey, always(modeltest.Say("I have no tools.")))

		turn := w.ask(question, "")
		turn.wantSteps(t, "claude-cli/haiku mcp_bridge_unavailable")
		if span := turn.Spans[0]; turn.Code != "mcp_bridge_unavailable" || span.Text != "" || !strings.Contains(span.Error, "(failed)") {
			t.Errorf("got %+v", turn)
		}
	})
}
