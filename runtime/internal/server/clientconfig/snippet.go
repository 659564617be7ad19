// Package clientconfig writes the configuration that connects an MCP client to
// Dewee. A snippet never holds a key: it names the variable that does. The URL
// and the agent are data in every format, whatever characters they contain.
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

// Auth is how a client gets in.
type Auth string

// A client presents a key from its environment, or has its user sign in.
const (
	Key   Auth = "key"
	OAuth Auth = "oauth"
)

// Snippet is the configuration for one client.
type Snippet struct {
	Client string `json:"client"` // the name that For takes
	Title  string `json:"title"`
	File   string `json:"file"` // where Text goes, from a project's root; empty for generic
	Text   string `json:"text"`
}

// All returns a snippet for each known client. An empty agent means the default one.
func All(endpointURL, agent string, auth Auth) []Snippet {
	to := newTarget(endpointURL, agent, auth)
	shellToken, editorToken := "Bearer ${"+to.variable+"}", "Bearer ${env:"+to.variable+"}"
	return []Snippet{
		{"claude", "Claude Code", ".mcp.json", to.json("mcpServers", "http", shellToken)},
		{"cursor", "Cursor", ".cursor/mcp.json", to.json("mcpServers", "", editorToken)},
		{"vscode", "VS Code", ".vscode/mcp.json", to.json("servers", "http", editorToken)},
		{"gemini", "Gemini CLI", ".gemini/settings.json", to.json("mcpServers", "http", shellToken)},
		{"codex", "Codex", ".codex/config.toml", to.toml()},
		{"generic", "Any streamable HTTP client", "", indented(to.server("http", shellToken))},
	}
}

// Clients lists the names that For takes.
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

// A target is an endpoint and the value of its agent header, if it needs one.
// Each endpoint has its own name and variable, so that one file can hold both.
// With no variable, the client signs in.
type target struct{ url, agent, name, variable string }

// newTarget keeps "$" out of the text, since clients expand variables in it. An
// agent that needs escaping travels in the query, where it can be escaped. So
// does any with OAuth, since many clients that sign in take only a URL.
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
	return indented(map[string]map[string]server{topKey: {t.name: t.server(transport, authorization)}})
}

// toml quotes with JSON, whose string escapes TOML shares.
func (t target) toml() string {
	table := fmt.Sprintf("[mcp_servers.%s]\nurl = %s", t.name, indented(t.url))
	if t.variable != "" {
		table += fmt.Sprintf("bearer_token_env_var = %q\n", t.variable)
	}
	if t.agent != "" {
		table += fmt.Sprintf("http_headers = { %q = %q }\n", mcpserver.AgentHeader, t.agent)
	}
	return table
}

// indented returns value as JSON, with a final line end.
func indented(value any) string {
	encoded, _ := json.MarshalIndent(value, "", "  ") // strings and maps of them always encode
	return string(encoded) + "\n"
}
