package peers

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// bearer is an http.RoundTripper that sends its own value as the bearer token.
type bearer string

func (key bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+string(key))
	return http.DefaultTransport.RoundTrip(request)
}

func TestGoSDK(t *testing.T) {
	t.Parallel()
	instance, key := startWorkspace(t)
	for _, version := range []string{"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"} {
		t.Run(version, func(t *testing.T) {
			if _, err := connect(t, instance, wrongKey, version); err == nil {
				t.Error("connected with a wrong key")
			}
			session, err := connect(t, instance, key, version)
			if err != nil {
				t.Fatal(err)
			}
			if got := session.InitializeResult().ProtocolVersion; got != version {
				t.Errorf("negotiated %s", got)
			}
			assert.Contains(t, session.InitializeResult().Instructions, "memory_search")

			var names []string
			for tool, err := range session.Tools(t.Context(), nil) {
				if err != nil {
					t.Fatal(err)
				}
				names = append(names, tool.Name)
			}
			assert.Contains(t, fmt.Sprint(names), "memory_search", "memory_get")

			for name, arguments := range map[string]harness.Object{"memory_search": {"query": question}, "memory_get": {"path": notePath}} {
				result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: arguments})
				if err != nil || result.IsError {
					t.Fatalf("%s: %v, %+v", name, err, result)
				}
				assert.Contains(t, result.Content[0].(*mcp.TextContent).Text, notePath, answer)
				assert.Contains(t, fmt.Sprint(result.StructuredContent), notePath, answer)
			}
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "memory_get", Arguments: harness.Object{"path": "absent.md"}})
			if err != nil || !result.IsError {
				t.Errorf("a missing document gave %v, %+v; want a tool error", err, result)
			}
		})
	}
}

func connect(t *testing.T, instance *harness.Instance, key, version string) (*mcp.ClientSession, error) {
	t.Helper()
	transport := &mcp.StreamableClientTransport{
		Endpoint:   instance.URL + "/mcp/server?agent=" + agent,
		HTTPClient: &http.Client{Transport: bearer(key)},
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "go-sdk", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err == nil {
		t.Cleanup(func() { session.Close() })
	}
	return session, err
}
