package check

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

const (
	clientName = "dewee-check"
	// testTool is open to every credential, changes nothing and calls no outside service.
	testTool = "memory_search"

	adviceToken = "Set DEWEE_MCP_TOKEN to a live key of this instance, made with " +
		"`dewee api-keys create --name check --owner you@example.com --scopes mcp.tools.read`. The gateway token does not work here."
	adviceLog = "Read the runtime's log, and `dewee traces list --channel mcp_public`."
)

type object = map[string]any

// session acts as an MCP client: a handshake, a tool call and an event stream. The last two run
// only if the handshake passes, so a bad token is sent only once.
func (c *checker) session(ctx context.Context, routes routeSet) []Result {
	start := time.Now()
	handshake := c.handshake(ctx, routes[mcpserver.Path])
	roundTrip := time.Since(start)

	call, stream := resultf(Skip, "needs the handshake"), resultf(Skip, "needs the handshake")
	if handshake.Status == Pass {
		call, stream = c.toolCall(ctx), c.stream(ctx, roundTrip)
	}
	return []Result{handshake.named("handshake"), call.named("tool call"), stream.named("event stream")}
}

func (c *checker) handshake(ctx context.Context, endpoint exchange) Result {
	switch {
	case c.Token == "":
		return resultf(Skip, "set DEWEE_MCP_TOKEN to try a tool call and an event stream")
	case !c.isSecure():
		return resultf(Skip, "the token is not sent over plain HTTP")
	case endpoint.status == http.StatusNotFound && endpoint.fromRuntime():
		return resultf(Warn, "public MCP is off, so the token was not tried").advise("To serve MCP clients, set GOCLAW_MCP_PUBLIC_ENABLED=1.")
	case !endpoint.asksForToken():
		return resultf(Skip, "%s does not ask for a token", mcpserver.Path)
	}
	var server struct {
		Meta struct {
			Info mcp.Implementation `json:"io.modelcontextprotocol/serverInfo"`
		} `json:"_meta"`
	}
	e := c.do(ctx, c.mcpRequest(mcp.MethodServerDiscover, object{}))
	if !e.decodeResult(&server) {
		return explainFailure(e)
	}
	return resultf(Pass, "%s speaks MCP %s", clip(server.Meta.Info.Name+" "+server.Meta.Info.Version), mcp.ProtocolVersion20260728)
}

func (c *checker) toolCall(ctx context.Context) Result {
	var toolResult struct {
		IsError bool `json:"isError"`
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	call := c.mcpRequest(mcp.MethodToolsCall, object{"name": testTool, "arguments": object{"query": clientName, "maxResults": 1}})
	call.header.Set(mcp.HeaderName, testTool)
	switch e := c.do(ctx, call); {
	case !e.decodeResult(&toolResult) || len(toolResult.Content) == 0:
		return explainFailure(e)
	case toolResult.IsError:
		return resultf(Fail, "%s failed: %s", testTool, clip(toolResult.Content[0].Text)).advise(adviceLog)
	default:
		return resultf(Pass, "%s answers", testTool)
	}
}

// mcpRequest builds a JSON-RPC request to the public endpoint, with the token.
func (c *checker) mcpRequest(method mcp.MCPMethod, params object) request {
	params["_meta"] = object{
		mcp.MetaKeyProtocolVersion:    mcp.ProtocolVersion20260728,
		mcp.MetaKeyClientInfo:         mcp.Implementation{Name: clientName, Version: c.Version},
		mcp.MetaKeyClientCapabilities: object{},
	}
	r := post(mcpserver.Path)
	if c.Agent != "" {
		r.target += "?agent=" + url.QueryEscape(c.Agent)
	}
	r.body, _ = json.Marshal(object{"jsonrpc": mcp.JSONRPC_VERSION, "id": 1, "method": method, "params": params}) // these values always encode
	r.header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	r.header.Set("Authorization", "Bearer "+c.Token)
	r.header.Set(mcp.HeaderProtocolVersion, mcp.ProtocolVersion20260728)
	r.header.Set(mcp.HeaderMethod, string(method))
	return r
}

type rpcResponse struct {
	Result jsontext.Value          `json:"result"`
	Error  mcp.JSONRPCErrorDetails `json:"error"`
}

func (e exchange) rpcResponse() (r rpcResponse) {
	_ = json.Unmarshal(e.respBody, &r) // any other body leaves both fields empty
	return r
}

// decodeResult decodes the JSON-RPC result, and reports whether there was one.
func (e exchange) decodeResult(into any) bool {
	return e.status == http.StatusOK && json.Unmarshal(e.rpcResponse().Result, into) == nil
}

// explainFailure turns a failed MCP request into a result with advice.
func explainFailure(e exchange) Result {
	rpcError := e.rpcResponse().Error
	reason := clip(cmp.Or(e.problem.Message, e.problem.Error, rpcError.Message, "not an MCP answer"))
	switch {
	case e.err != nil || e.isRedirect():
		return resultf(Fail, "%v", e).advise(advicePassAll)
	case e.asksForToken() && !blamesToken(e):
		return resultf(Fail, "the runtime did not get the Authorization header").advise(advicePassHeaders)
	case e.asksForToken() || e.problem.Code == "too_many_failures":
		return resultf(Fail, "%s", reason).advise(adviceToken)
	case e.status == http.StatusTooManyRequests:
		return resultf(Fail, "%v: %s", e, reason).advise("Run the check again in a minute, or give it a key of its own.")
	case e.status == http.StatusNotFound && e.problem.Error == "agent not found":
		return resultf(Fail, "%s", reason).advise("Name an agent of the key's workspace, by ending the URL with " + mcpserver.Path + "?agent=KEY.")
	case e.status == http.StatusServiceUnavailable && e.fromRuntime():
		return resultf(Fail, "%v: %s", e, reason).advise("See that the database is running, and that GOCLAW_POSTGRES_DSN reaches it.")
	case rpcError.Code == mcp.HEADER_MISMATCH:
		return resultf(Fail, "%s", reason).advise(advicePassHeaders)
	case e.fromRuntime() || rpcError.Code != 0:
		return resultf(Fail, "%v: %s", e, reason).advise(adviceLog)
	default:
		return resultf(Fail, "%v: %s", e, reason).advise(advicePassAll)
	}
}

func blamesToken(e exchange) bool {
	return strings.Contains(e.respHeader.Get("WWW-Authenticate"), `error="invalid_token"`)
}
