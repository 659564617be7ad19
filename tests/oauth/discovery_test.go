package oauth

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv/assert"
	"github.com/dewee-mcp/dewee/tests/harness"
)

var namedDocument = regexp.MustCompile(`resource_metadata="([^"]*)"`)

// documentOf returns the URL of the metadata that a challenge names, if it does.
func documentOf(challenge *harness.Response) string {
	if match := namedDocument.FindStringSubmatch(challenge.Header.Get("WWW-Authenticate")); match != nil {
		return match[1]
	}
	return ""
}

func TestAClientWithOnlyTheURLFindsItsWayIn(t *testing.T) {
	in, person := start(t, nil)
	in.Operator().CreateAgent("support")
	in.Operator().PutDocument("support", harness.Document{Path: "refunds.md", Content: "Refunds take five days."})
	client := in.Client().With("Host", "rebound.example.test") // URLs must not be built from the Host header
	app := in.Client().RegisterApp("Editor")

	for _, endpoint := range []string{public, public + "?agent=support", workspace, workspace + "?agent=support&x=%20"} {
		challenge := client.Post(endpoint, nil).Want(http.StatusUnauthorized)
		assert.Equal(t, "the document after a bad token", documentOf(client.As("wrong").Post(endpoint, nil)), documentOf(challenge))
		var document struct {
			Resource string
			Servers  []string `json:"authorization_servers"`
			Scopes   []string `json:"scopes_supported"`
		}
		client.Get(strings.TrimPrefix(documentOf(challenge), in.URL)).OK().Decode(&document)
		assert.Equal(t, "resource", document.Resource, in.URL+endpoint)
		assert.Equal(t, "authorization_servers", fmt.Sprint(document.Servers), "["+in.URL+"]")
		assert.Contains(t, challenge.Header.Get("WWW-Authenticate"), `scope="`+strings.Join(document.Scopes, " ")+`"`)
		listTools(client, endpoint, app.Connect(person, endpoint).Access).OK()
	}

	mcp := client.As(app.Connect(person, public+"?agent=support").Access).MCP(harness.Era2025)
	mcp.Path += "?agent=support"
	assert.Equal(t, "the agent's hits", len(mcp.Call("memory_search", harness.Object{"query": "refunds"}).Hits()), 1)

	var server map[string]any
	client.Get("/.well-known/oauth-authorization-server").OK().Decode(&server)
	for field, want := range map[string]string{
		"issuer": in.URL, "authorization_endpoint": in.URL + "/oauth/authorize", "token_endpoint": in.URL + "/oauth/token",
		"registration_endpoint": in.URL + "/oauth/register", "revocation_endpoint": in.URL + "/oauth/revoke",
		"code_challenge_methods_supported": "[S256]", "client_id_metadata_document_supported": "true",
		"authorization_response_iss_parameter_supported": "true",
	} {
		assert.Equal(t, field, fmt.Sprint(server[field]), want)
	}

	// A query cannot inject a parameter into the challenge.
	hostile := client.Raw(http.MethodPost, public+`?a=",resource_metadata="https://elsewhere.example.test`)
	assert.Equal(t, "the document", documentOf(hostile), in.URL+"/.well-known/oauth-protected-resource/mcp/server")
}

func TestPagesFromListedOriginsCanSignIn(t *testing.T) {
	const origin = "https://app.example.test"
	in, _ := start(t, harness.Env{"GOCLAW_ALLOWED_ORIGINS": origin})
	for _, path := range []string{
		"/.well-known/oauth-protected-resource/mcp/server", "/.well-known/oauth-authorization-server", "/oauth/register", "/oauth/token",
	} {
		preflight := in.Client().With("Access-Control-Request-Method", http.MethodPost)
		granted := preflight.With("Origin", origin).Do(http.MethodOptions, path, nil).Want(http.StatusNoContent)
		assert.Equal(t, "the grant on "+path, granted.Header.Get("Access-Control-Allow-Origin"), origin)
		preflight.With("Origin", "https://other.example.test").Do(http.MethodOptions, path, nil).Want(http.StatusForbidden)
	}
}

func TestCheckFollowsTheWayIn(t *testing.T) {
	in, _ := start(t, nil)
	assert.Contains(t, in.CLI("check", in.URL).MustRun(t), "clients can register and sign in to /mcp/server and /mcp/workspace")
	assert.Equal(t, "the clients that it registered", count(t, in, "oauth_clients"), 0)
}
