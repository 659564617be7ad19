package llm

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
)

// BridgeName is the name under which the CLI knows the bridge.
const BridgeName = "dewee-bridge"

const (
	claudeIsOff = "needs the Claude CLI, which is off until the operator sets GOCLAW_CLAUDE_CLI_PATH"
	// processWait is how long a turn queues for the CLI before the next model is tried.
	processWait = 30 * time.Second

	serversFile      = "mcp.json"
	instructionsFile = "instructions.txt"
)

// claudeArgs never vary, so the command line can hold no secret and no user's text.
var claudeArgs = []string{
	"-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
	"--strict-mcp-config", "--mcp-config", serversFile, "--tools", "", "--allowedTools", "mcp__" + BridgeName,
	"--system-prompt-file", instructionsFile, "--setting-sources", "", "--disable-slash-commands", "--no-session-persistence",
}

func (s *Service) askClaude(ctx context.Context, a *asking) error {
	if s.options.ClaudeCLI == "" {
		return fail(CodeCLIUnavailable, claudeIsOff)
	}
	queued, cancel := context.WithTimeout(ctx, processWait)
	defer cancel()
	if !s.processes.take(queued, a.TenantID) {
		return fail(CodeCLIBusy, "found no Claude CLI process free for this workspace in %s (GOCLAW_CLAUDE_CLI_MAX_PROCESSES)", processWait)
	}
	defer s.processes.release(a.TenantID)

	bridge := a.Bridge()
	for _, value := range bridge.Headers {
		if len(value) >= 32 { // the token and the signature, and not a name that is part of every sentence
			a.bridgeSecrets = append(a.bridgeSecrets, strings.TrimPrefix(value, "Bearer "))
		}
	}
	process, err := s.options.Sandbox.Start(sandbox.Command{
		Path: s.options.ClaudeCLI, Args: claudeArgs, Env: claudeEnv(a), Hasty: true,
		Files: map[string]string{serversFile: claudeServers(bridge), instructionsFile: a.Guidance},
	})
	if err != nil {
		return fail(CodeCLIUnavailable, "cannot start the Claude CLI that GOCLAW_CLAUDE_CLI_PATH names").quoting(err.Error())
	}
	defer process.Stop()
	defer context.AfterFunc(ctx, process.Stop)()
	go func(prompt string) {
		defer process.Stdin.Close()
		_, _ = io.WriteString(process.Stdin, prompt) // a CLI that does not read it fails in its own words
	}(claudePrompt(a.History, a.Message))

	run := claudeRun{asking: a, needsBridge: bridge.URL != ""}
	return withHint(a, s.follow(&run, process))
}

// follow reads the CLI's events until it exits, or until one ends the attempt.
func (s *Service) follow(run *claudeRun, process *sandbox.Process) error {
	watch := func() error {
		if run.openCalls > 0 { // a tool has a deadline of its own
			return process.Stdout.SetReadDeadline(time.Time{})
		}
		return process.Stdout.SetReadDeadline(time.Now().Add(s.options.Silence))
	}
	if err := watch(); err != nil {
		return err
	}
	err := eachLine(process.Stdout, func(line []byte) error {
		if err := run.add(line); err != nil {
			return err
		}
		return watch()
	})
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return s.errSilent()
	} else if err != nil {
		return err
	}
	if err := process.Wait(); err != nil {
		failed := classify(run.refusal(process.Stderr()))
		if failed.code == CodeFailed {
			failed.what = "failed: the Claude CLI " + err.Error()
		}
		return failed
	}
	if !run.succeeded {
		return fail(CodeBadOutput, "gave no result before the Claude CLI ended").quoting(process.Stderr())
	}
	return nil
}

// withHint names the next step for the CLI that the default tenant starts with.
func withHint(a *asking, err error) error {
	if failed, ok := errors.AsType[*failure](err); ok && failed.code == CodeAuthentication && a.key == "" {
		return fail(CodeAuthentication, "has no key: store an API key, or a token from `claude setup-token`, with `dewee providers add claude-cli --api-key -`")
	}
	return err
}

func claudeEnv(a *asking) map[string]string {
	direct := strings.Trim("127.0.0.1,::1,"+os.Getenv("NO_PROXY")+","+os.Getenv("no_proxy"), ",")
	env := map[string]string{
		// Even with its tools off, the CLI would read any file that a message names as @path.
		"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
		// Fallback is decided here. The CLI tells of Retry-After only by announcing a retry,
		// and of a long one only as a watchdog, so it is stopped at that announcement.
		"CLAUDE_CODE_RETRY_WATCHDOG":                "1",
		"CLAUDE_CODE_MAX_RETRIES":                   "1",
		"CLAUDE_CODE_NO_MODEL_FALLBACK":             "1",
		"CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",

		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"CLAUDE_CODE_DISABLE_CLAUDE_MDS":           "1",
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY":          "1",
		"ENABLE_TOOL_SEARCH":                       "false",
		// The bridge's headers must not pass through a proxy.
		"NO_PROXY": direct, "no_proxy": direct,
	}
	keyVariable := "ANTHROPIC_API_KEY"
	if strings.HasPrefix(a.key, "sk-ant-oat") {
		keyVariable = "CLAUDE_CODE_OAUTH_TOKEN"
	}
	for name, value := range map[string]string{keyVariable: a.key, "ANTHROPIC_BASE_URL": a.model.BaseURL, "ANTHROPIC_MODEL": a.model.id} {
		if value != "" {
			env[name] = value
		}
	}
	return env
}

func claudeServers(bridge Bridge) string {
	type server struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
	}
	servers := map[string]server{}
	if bridge.URL != "" {
		servers[BridgeName] = server{"http", bridge.URL, bridge.Headers}
	}
	return encode(map[string]map[string]server{"mcpServers": servers})
}

// claudePrompt never starts with the user's text, which the CLI would take for
// one of its commands if it began with a slash.
func claudePrompt(history []Message, message string) string {
	prompt := "The user says:\n\n" + message
	if len(history) > 0 {
		prompt = "The conversation so far, in which you are the assistant:\n\n" + encode(history) + "\n\n" + prompt
	}
	return prompt
}

// encode is for values made of strings, which cannot fail.
func encode[T any](value T) string {
	encoded, _ := json.Marshal(value, lenient)
	return string(encoded)
}
