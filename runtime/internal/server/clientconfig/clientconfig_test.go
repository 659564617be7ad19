package clientconfig

import (
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
)

const endpoint = "https://mcp.example.test/mcp/server"

func TestEachClientGetsItsFormat(t *testing.T) {
	const rest = `"url":"` + endpoint + `","headers":{"Authorization":"Bearer${`
	const end = `DEWEE_MCP_TOKEN}","X-Dewee-Agent":"ops"}}`
	want := map[string]string{
		"claude":  `{"mcpServers":{"dewee":{"type":"http",` + rest + end + `}}`,
		"gemini":  `{"mcpServers":{"dewee":{"type":"http",` + rest + end + `}}`,
		"cursor":  `{"mcpServers":{"dewee":{` + rest + "env:" + end + `}}`,
		"vscode":  `{"servers":{"dewee":{"type":"http",` + rest + "env:" + end + `}}`,
		"generic": `{"type":"http",` + rest + end,
		"codex":   `[mcp_servers.dewee]url="` + endpoint + `"bearer_token_env_var="DEWEE_MCP_TOKEN"http_headers={"X-Dewee-Agent"="ops"}`,
	}
	for client, text := range want {
		got, err := For(client, endpoint, "ops", Key)
		if err != nil || strings.Join(strings.Fields(got.Text), "") != text {
			t.Errorf("%s: %v\n%s", client, err, got.Text)
		}
	}
	if _, err := For("emacs", endpoint, "", Key); !fault.Is(err, fault.KindInvalid) {
		t.Errorf("an unknown client: %v", err)
	}
}

func TestAClientThatSignsInGetsOnlyTheURL(t *testing.T) {
	for agent, url := range map[string]string{"": endpoint, "ops": endpoint + "?agent=ops"} {
		for _, s := range All(endpoint, agent, OAuth) {
			if lower := strings.ToLower(s.Text); !strings.Contains(s.Text, `"`+url+`"`) || strings.Contains(lower, "bearer") || strings.Contains(lower, "headers") {
				t.Errorf("%s:\n%s", s.Client, s.Text)
			}
		}
	}
}

func TestAnOddAgentStaysText(t *testing.T) {
	const agent = "a\"\n${HOME}&b"
	for _, s := range All(endpoint, agent, Key) {
		if strings.Contains(s.Text, "${HOME}") || strings.Contains(s.Text, "a\"\n") {
			t.Errorf("%s:\n%s", s.Client, s.Text)
		}
	}
	generic, _ := For("generic", endpoint, agent, Key)
	var parsed server
	if err := json.Unmarshal([]byte(generic.Text), &parsed); err != nil {
		t.Fatal(err)
	}
	if u, err := url.Parse(parsed.URL); err != nil || u.Query().Get("agent") != agent {
		t.Errorf("the agent did not survive in %s", parsed.URL)
	}
}
