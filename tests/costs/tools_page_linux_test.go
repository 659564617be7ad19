package costs

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dewee-mcp/dewee/tests/harness"
)

func TestThePageOfAServersToolsIsCheap(t *testing.T) {
	const listingBytes = 7 << 20
	for name, c := range map[string]struct {
		tools int
		held  bool
	}{
		"many tools": {tools: 1000}, "one long tool": {tools: 1},
		"many held tools": {tools: 1000, held: true}, "some long held tools": {tools: 60, held: true}, "one long held tool": {tools: 1, held: true},
	} {
		t.Run(name, func(t *testing.T) {
			sdk := mcp.NewServer(&mcp.Implementation{Name: "wordy", Version: "1"}, nil)
			describe := func(piece string) {
				for i := range c.tools {
					sdk.AddTool(&mcp.Tool{Name: fmt.Sprint("tool_", i), Description: fill(piece, listingBytes/c.tools), InputSchema: object{"type": "object"}}, nil)
				}
			}
			describe("'") // HTML escapes this character, and JSON does not
			in := harness.Start(t, harness.Options{Layout: harness.Serve, Env: harness.Env{"GOCLAW_MCP_ALLOWED_HOSTS": "127.0.0.1"}})
			operator, owner := in.Operator(), in.Owner()
			const route = harness.ServersPath + "/wordy"
			operator.Post(harness.ServersPath, object{"name": "wordy", "url": serveUntilTheEnd(t, sdk)}).OK()
			operator.Post(route+"/test", nil).OK()
			operator.Post(route+"/grants/agent", object{"agent_id": "default"}).OK()
			operator.Post(route+"/reconnect", nil).OK()
			if c.held {
				describe("+")
				operator.Post(route+"/reconnect", nil).OK()
			}
			in.WantCheap(t, func() {
				page := owner.Page("/servers/wordy/tools").OK().Shows("tool_0")
				if c.held {
					page.Shows("tool_0 has changed")
				}
				if len(page.Body) > 5<<20 {
					t.Errorf("the page has %d KiB", len(page.Body)>>10)
				}
			})
		})
	}
}

// serveUntilTheEnd returns the URL of a server whose streams end with the test.
func serveUntilTheEnd(t *testing.T, sdk *mcp.Server) string {
	server := httptest.NewUnstartedServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return sdk }, &mcp.StreamableHTTPOptions{Stateless: true}))
	server.Config.BaseContext = func(net.Listener) context.Context { return t.Context() }
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}
