// Package clientconfig generates the configuration that connects an MCP client to Dewee. A snippet
// never contains a key, only the name of the environment variable that holds it. The URL and the
// agent are escaped in every format, whatever characters they contain.
package clientconfig

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"github.com/dewee-mcp/dewee/runtime/internal/base/fault"
	"github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"
)

// The environment variables from which clients read the key of each endpoint.
const (
	TokenVariable          = "DEWEE_MCP_TOKEN"
	WorkspaceTokenVariable = "DEWEE_WORKSPACE_TOKEN"
)

// Auth is how a client authenticates.
type Auth string

// A client either reads a key from its environment, or has its user sign in.
const (
	Key   Auth = "key"
	OAuth Auth = "oauth"
)

// Snippet is the configuration for one client.
type Snippet struct {
	Client string `json:"client"` // the name to pass to For
	Title  string `json:"title"`
	File   string `json:"file"` // the config file, relative to a project's root; empty for generic
	Text   string `json:"text"`
}

// All returns a snippet for each known client. An empty agent means the default one.
func All(endpointURL, agent string, auth Auth) []Snippet {
	t := newTarget(endpointURL, agent, auth)
	shellToken, editorToken := "Bearer ${"+t.variable+"}", "Bearer ${env:"+t.variable+"}"
	return []Snippet{
		{"claude", "Claude Code", ".mcp.json", t.json("mcpServers", "http", shellToken)},
		{"cursor", "Cursor", ".cursor/mcp.json", t.json("mcpServers", "", editorToken)},
		{"vscode", "VS Code", ".vscode/mcp.json", t.json("servers", "http", editorToken)},
		{"gemini", "Gemini CLI", ".gemini/settings.json", t.json("mcpServers", "http", shellToken)},
		{"codex", "Codex", ".codex/config.toml", t.toml()},
		{"generic", "Any streamable HTTP client", "", indentedJSON(t.server("http", shellToken))},
	}
}

// Clients lists the client names that For accepts.
func Clients() []string {
	var names []string
	for _, s := range All("", "", Key) {
		names = append(names, s.Client)
	}
	return names
}

// For returns the snippet for one client.
func For(client, endpointURL, agent string, auth Auth) (Snippet, error) {
	for _, s := range All(endpointURL, agent, auth) {
		if strings.EqualFold(s.Client, client) {
			return s, nil
		}
	}
	return Snippet{}, fault.Invalid("%q is not a known client; choose one of %s", client, strings.Join(Clients(), ", "))
}

// A target is an endpoint to connect to. agent is the value of the agent header, if one is needed.
// Each endpoint has its own server name and key variable, so that one file can configure both
// endpoints. variable is empty if the client uses OAuth.
type target struct{ url, agent, name, variable string }

// newTarget escapes "$" in the URL, since clients expand variables there. The agent goes in the
// query instead of a header if it needs escaping, and always with OAuth, since many OAuth clients
// accept only a URL.
func newTarget(endpointURL, agent string, auth Auth) target {
	t := target{strings.ReplaceAll(endpointURL, "$", "%24"), strings.TrimSpace(agent), "dewee", TokenVariable}
	if strings.HasSuffix(endpointURL, mcpserver.WorkspacePath) {
		t.name, t.variable = "dewee-workspace", WorkspaceTokenVariable
	}
	if auth == OAuth {
		t.variable = ""
	}
	if escaped := url.QueryEscape(t.agent); escaped != t.agent || (auth == OAuth && escaped != "") {
		t.url, t.agent = t.url+"?agent="+escaped, ""
	}
	return t
}

type server struct {
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
}

func (t target) server(transport, authorization string) server {
	headers := map[string]string{}
	if t.variable != "" {
		headers["Authorization"] = authorization
	}
	if t.agent != "" {
		headers[mcpserver.AgentHeader] = t.agent
	}
	return server{transport, t.url, headers}
}

func (t target) json(topKey, transport, authorization string) string {
	return indentedJSON(map[string]map[string]server{topKey: {t.name: t.server(transport, authorization)}})
}

// toml quotes the URL as JSON, because TOML has the same string escapes.
func (t target) toml() string {
	table := fmt.Sprintf("[mcp_servers.%s]\nurl = %s", t.name, indentedJSON(t.url))
	if t.variable != "" {
		table += fmt.Sprintf("bearer_token_env_var = %q\n", t.variable)
	}
	if t.agent != "" {
		table += fmt.Sprintf("http_headers = { %q = %q }\n", mcpserver.AgentHeader, t.agent)
	}
	return table
}

// indentedJSON returns value as indented JSON, with a final newline.
func indentedJSON(value any) string {
	encoded, _ := json.MarshalIndent(value, "", "  ") // strings and maps of them always encode
	return string(encoded) + "\n"
}
