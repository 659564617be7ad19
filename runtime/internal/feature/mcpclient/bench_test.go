package mcpclient

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/base/db"
	"github.com/dewee-mcp/dewee/runtime/internal/base/db/dbtest"
	"github.com/dewee-mcp/dewee/runtime/internal/core/tool"
	"github.com/dewee-mcp/dewee/runtime/internal/core/trace"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// instantServer has 100 tools and responds at once, so that the benchmark times only the client.
type instantServer struct {
	*fakeStdio
	connection.StdioTransport
}

func (instantServer) Open(Process) (connection.StdioTransport, error)                 { return instantServer{}, nil }
func (instantServer) Start(context.Context) error                                     { return nil }
func (instantServer) Close() error                                                    { return nil }
func (instantServer) Done() <-chan struct{}                                           { return nil }
func (instantServer) GetSessionId() string                                            { return "" } //nolint:revive // mcp-go's name
func (instantServer) SetNotificationHandler(func(mcp.JSONRPCNotification))            {}
func (instantServer) SendNotification(context.Context, mcp.JSONRPCNotification) error { return nil }

func (instantServer) SendRequest(_ context.Context, request transport.JSONRPCRequest) (*transport.JSONRPCResponse, error) {
	result := `{"content":[{"type":"text","text":"done"}]}`
	switch request.Method {
	case "server/discover":
		result = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
	case "tools/list":
		var tools []string
		for i := range 100 {
			tools = append(tools, definitionOf(fmt.Sprint("tool", i), strings.Repeat("Words. ", 50)))
		}
		result = `{"tools":[` + strings.Join(tools, ",") + `]}`
	}
	return transport.NewJSONRPCResultResponse(request.ID, []byte(result)), nil
}

// BenchmarkRegistryOverhead measures what the registry adds to a call, with 50 servers of 100 tools each:
// reading the version, checking the grant and the pin, taking a pooled connection, and encoding.
func BenchmarkRegistryOverhead(b *testing.B) {
	for name, open := range map[string]func(testing.TB) *db.DB{"sqlite": dbtest.SQLite, "postgres": dbtest.Postgres} {
		b.Run(name, func(b *testing.B) {
			w := newFixture(b, open(b), func(o *Options) { o.Stdio, o.MaxProcesses = instantServer{}, 50 })
			for i := range 50 {
				w.addGranted(Definition{Name: fmt.Sprint("peer", i), Command: "npx"})
			}
			call := &tool.Call{Caller: w.caller(w.operator), Surface: tool.Workflow, Channel: trace.ChannelWorkflow}
			b.ReportAllocs()
			for b.Loop() {
				if _, err := w.registry.Call(w.ctx, call, "mcp_peer25__tool50", []byte(`{"path":"notes.md"}`)); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "overhead-ms")
		})
	}
}
