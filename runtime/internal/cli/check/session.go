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
	// probeTool is open to every credential, changes nothing and calls no outside service.
	probeTool = "memory_search"

	adviceToken = "Set DEWEE_MCP_TOKEN to a live key of this instance, made with " +
		"`dewee api-keys create --name check --owner you@example.com --scopes mcp.tools.read`. The gateway token does not work here."
	adviceLog = "Read the runtime's log, and `dewee traces list --channel mcp_public`."
)

type object = map[string]any

// session does what a client does. Each step waits for the one before, so a bad
// token is presented once.
func (p *prober) session(ctx context.Context, seen site) []Result {
	began := time.Now()
	handshake := p.handshake(ctx, seen[mcpserver.Path])
	roundTrip := time.Since(began)

	call, stream := found(Skip, "needs the handshake"), found(Skip, "needs the handshake")
	if handshake.Status == Pass {
		call, stream = p.toolCall(ctx), p.stream(ctx, roundTrip)
	}
	return []Result{handshake.named("handshake"), call.named("tool call"), stream.named("event stream")}
}

func (p *prober) handshake(ctx context.Context, endpoint answer) Result {
	switch {
	case p.Token == "":
		return found(Skip, "set DEWEE_MCP_TOKEN to try a tool call and an event stream")
	case !p.confidential():
		return found(Skip, "the token is not sent over plain HTTP")
	case endpoint.status == http.StatusNotFound && endpoint.fromRuntime():
		return found(Warn, "public MCP is off, so the token was not tried").advise("To serve MCP clients, set GOCLAW_MCP_PUBLIC_ENABLED=1.")
	case !endpoint.asksForToken():
		return found(Skip, "%s does not ask for a token", mcpserver.Path)
	}
	var server struct {
		Meta struct {
			Info mcp.Implementation `json:"io.modelcontextprotocol/serverInfo"`
		} `json:"_meta"`
	}
	a := p.ask(ctx, p.message(mcp.MethodServerDiscover, object{}))
	if !a.result(&server) {
		return rejection(a)
	}
	return found(Pass, "%s speaks MCP %s", quote(server.Meta.Info.Name+" "+server.Meta.Info.Version), mcp.ProtocolVersion20260728)
}

func (p *prober) toolCall(ctx context.Context) Result {
	var outcome struct {
		IsError bool `json:"isError"`
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	call := p.message(mcp.MethodToolsCall, object{"name": probeTool, "arguments": object{"query": clientName, "maxResults": 1}})
	call.header.Set(mcp.HeaderName, probeTool)
	switch a := p.ask(ctx, call); {
	case !a.result(&outcome) || len(outcome.Content) == 0:
		return rejection(a)
	case outcome.IsError:
		return found(Fail, "%s failed: %s", probeTool, quote(outcome.Content[0].Text)).advise(adviceLog)
	default:
		return found(Pass, "%s answers", probeTool)
	}
}

// message is a request to the endpoint that carries the token.
func (p *prober) message(method mcp.MCPMethod, params object) request {
	params["_meta"] = object{
		mcp.MetaKeyProtocolVersion:    mcp.ProtocolVersion20260728,
		mcp.MetaKeyClientInfo:         mcp.Implementation{Name: clientName, Version: p.Version},
		mcp.MetaKeyClientCapabilities: object{},
	}
	r := post(mcpserver.Path)
	if p.Agent != "" {
		r.target += "?agent=" + url.QueryEscape(p.Agent)
	}
	r.body, _ = json.Marshal(object{"jsonrpc": mcp.JSONRPC_VERSION, "id": 1, "method": method, "params": params}) // all our own values
	r.header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	r.header.Set("Authorization", "Bearer "+p.Token)
	r.header.Set(mcp.HeaderProtocolVersion, mcp.ProtocolVersion20260728)
	r.header.Set(mcp.HeaderMethod, string(method))
	return r
}

type response struct {
	Result jsontext.Value          `json:"result"`
	Error  mcp.JSONRPCErrorDetails `json:"error"`
}

func (a answer) response() (r response) {
	_ = json.Unmarshal(a.content, &r) // what is not JSON-RPC has neither field
	return r
}

// result reports whether the answer holds a JSON-RPC result, and decodes it.
func (a answer) result(into any) bool {
	return a.status == http.StatusOK && json.Unmarshal(a.response().Result, into) == nil
}

// rejection explains an answer that is not the one that a client needs.
func rejection(a answer) Result {
	rpcError := a.response().Error
	why := quote(cmp.Or(a.problem.Message, a.problem.Error, rpcError.Message, "not an MCP answer"))
	switch {
	case a.err != nil || a.redirects():
		return found(Fail, "%v", a).advise(advicePassAll)
	case a.asksForToken() && !blamesToken(a):
		return found(Fail, "the runtime did not get the Authorization header").advise(advicePassHeaders)
	case a.asksForToken() || a.problem.Code == "too_many_failures":
		return found(Fail, "%s", why).advise(adviceToken)
	case a.status == http.StatusTooManyRequests:
		return found(Fail, "%v: %s", a, why).advise("Run the check again in a minute, or give it a key of its own.")
	case a.status == http.StatusNotFound && a.problem.Error == "agent not found":
		return found(Fail, "%s", why).advise("Name an agent of the key's workspace, by ending the URL with " + mcpserver.Path + "?agent=KEY.")
	case a.status == http.StatusServiceUnavailable && a.fromRuntime():
		return found(Fail, "%v: %s", a, why).advise("See that the database is running, and that GOCLAW_POSTGRES_DSN reaches it.")
	case rpcError.Code == mcp.HEADER_MISMATCH:
		return found(Fail, "%s", why).advise(advicePassHeaders)
	case a.fromRuntime() || rpcError.Code != 0:
		return found(Fail, "%v: %s", a, why).advise(adviceLog)
	default:
		return found(Fail, "%v: %s", a, why).advise(advicePassAll)
	}
}

func blamesToken(a answer) bool {
	return strings.Contains(a.headers.Get("WWW-Authenticate"), `error="invalid_token"`)
}
