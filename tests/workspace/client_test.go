package workspace

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// headers is an http.RoundTripper that adds these headers to each request.
type headers map[string]string

func (h headers) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	for name, value := range h {
		request.Header.Set(name, value)
	}
	return http.DefaultTransport.RoundTrip(request)
}

func TestTheGoSDKRemembersAndEditsFromTheGeneratedConfiguration(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, allOn(nil))
	in.Operator().CreateAgent("support")
	var config struct {
		MCPServers map[string]struct {
			URL     string
			Headers headers
		}
	}
	printed := in.CLI("mcp", "connect-config", "--endpoint", "workspace", "--client", "claude", "--agent", "support").MustRun(t)
	if err := json.Unmarshal([]byte(printed), &config); err != nil {
		t.Fatal(err)
	}
	server, key := config.MCPServers["dewee-workspace"], in.Operator().CreateKey(ann, notes, configure).Secret
	server.Headers["Authorization"] = strings.ReplaceAll(server.Headers["Authorization"], "${DEWEE_WORKSPACE_TOKEN}", key)

	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-06-18"} {
		t.Run(version, func(t *testing.T) {
			transport := &mcp.StreamableClientTransport{Endpoint: server.URL, HTTPClient: &http.Client{Transport: server.Headers}}
			client, err := mcp.NewClient(&mcp.Implementation{Name: "go-sdk", Version: "1"}, nil).
				Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			assert.Contains(t, client.InitializeResult().Instructions, "workspace_status", "remember", "expected_version")
			if list, err := client.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 13 {
				t.Fatalf("tools/list: %v, %+v", err, list)
			}
			for _, step := range []operation{
				{name: "workspace_status", arguments: object{}, want: "agent:support"},
				{name: "remember", arguments: object{"path": version, "content": "I drink oolong."}, want: "applied:true"},
				{name: "memory", arguments: object{"action": "search", "query": "oolong"}, want: "path:" + version},
				{name: "forget", arguments: object{"path": version}, want: "applied:true"},
				{name: "skill_edit", arguments: object{"action": "write", "name": "v" + version, "files": []object{skillFile("v"+version, "Steps.")}}, want: "applied:true"},
			} {
				result, err := client.CallTool(t.Context(), &mcp.CallToolParams{Name: step.name, Arguments: step.arguments})
				if err != nil || result.IsError {
					t.Fatalf("%s: %v, %+v", step.name, err, result)
				}
				assert.Contains(t, fmt.Sprint(result.StructuredContent), step.want)
			}
		})
	}
}

func TestTheCommandsReportTheEndpoint(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, allOn(harness.Env{"GOCLAW_MCP_WORKSPACE_CONFIG_WRITE": ""}))
	status := in.CLI("mcp", "status").MustRun(t)
	assert.Contains(t, status, "on, with config writes off", in.URL+endpoint, "remember")
	assert.Lacks(t, status, "skill_edit")
	assert.Contains(t, strings.Join(strings.Fields(in.CLI("check", in.URL).MustRun(t)), " "), endpoint+" pass on, and asks for a token")

	in.Restart(harness.Env{"GOCLAW_MCP_WORKSPACE_ENABLED": ""})
	assert.Contains(t, in.CLI("mcp", "connect-config", "--endpoint", "workspace").Run(t).Stderr, "GOCLAW_MCP_WORKSPACE_ENABLED=1")
}

func TestAnOpenStreamDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	in := harness.Start(t, allOn(nil))
	stream := newUser(t, in, ann, read).Open("subscriptions/listen", object{"notifications": object{}})
	stream.Message()
	in.Stop()
	assert.Contains(t, string(stream.Message().Result), "complete")
}
