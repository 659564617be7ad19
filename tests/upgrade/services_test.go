package upgrade

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/runtime/testenv/modeltest"
	"github.com/dewee-mcp/dewee/tests/harness"
)

// The recorded data contains this address, in places encrypted, so it can never change. The port is
// below the ephemeral range.
const (
	servicesAddress = "127.0.0.1:28473"
	servicesURL     = "http://" + servicesAddress
)

// The secrets that the team has given the instance.
const (
	providerKey = "sk-provider-0123456789abcdef"
	serverKey   = "sk-server-0123456789abcdef"
	urlToken    = "url-0123456789abcdef"
	channelKey  = "sk-channel-0123456789abcdef"
	memberKey   = "sk-member-0123456789abcdef"
	issuedToken = "issued-0123456789abcdef"
)

// whoAmI makes the model call an external tool.
const whoAmI = "Who am I?"

// services are a model, two MCP servers, and the OAuth issuer of one of them. They keep no state,
// so the tokens that they issued to an earlier release are still valid.
type services struct{ model *modeltest.Model }

func startServices(t *testing.T) *services {
	t.Helper()
	model := modeltest.Start(t, func(request modeltest.Request) modeltest.Reply {
		if len(request.Results) == 0 && request.Messages[len(request.Messages)-1].Text == whoAmI {
			return modeltest.Use("mcp_tool_call", `{"name": "mcp_keyed__whoami", "arguments": {}}`)
		}
		return modeltest.Say("Noted.")
	})
	routes := http.NewServeMux()
	toModel := httputil.NewSingleHostReverseProxy(assert.Must(url.Parse(model.URL)))
	routes.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // or a quick reply may close the body while the proxy still reads it
		toModel.ServeHTTP(w, r)
	})
	routes.Handle("/keyed", guarded(func(r *http.Request) bool { return r.URL.Query().Get("token") == urlToken }))
	routes.Handle("/wiki", guarded(func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+issuedToken }))
	addIssuer(routes)

	server := &httptest.Server{Config: &http.Server{Handler: routes}}
	harness.Eventually(t, servicesAddress+" is free; another run of these tests may have it", func() bool {
		server.Listener, _ = net.Listen("tcp", servicesAddress)
		return server.Listener != nil
	})
	server.Start()
	t.Cleanup(func() { server.Config.Close() }) // server.Close would wait for streams
	return &services{model: model}
}

// guarded is an MCP server whose tool whoami answers with the credentials that it was sent.
func guarded(admits func(*http.Request) bool) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "guarded", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami"}, func(_ context.Context, call *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		header := call.Extra.Header
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: header.Get("Authorization") + " " + header.Get("X-Team")}}}, nil, nil
	})
	open := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !admits(r) {
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+servicesURL+`/.well-known/oauth-protected-resource/wiki"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		open.ServeHTTP(w, r)
	})
}

func addIssuer(routes *http.ServeMux) {
	for path, answer := range map[string]object{
		"/.well-known/oauth-protected-resource/wiki": {"resource": servicesURL + "/wiki", "authorization_servers": []string{servicesURL}},
		"/.well-known/oauth-authorization-server": {
			"issuer": servicesURL, "authorization_endpoint": servicesURL + "/authorize", "token_endpoint": servicesURL + "/token",
			"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"},
		},
		"/token": {"access_token": issuedToken, "token_type": "Bearer", "refresh_token": "refresh-" + issuedToken},
	} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(answer)
		})
	}
}
