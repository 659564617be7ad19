package check

import "github.com/dewee-mcp/dewee/runtime/internal/server/mcpserver"

// bridgeSpellings are request targets that some servers would treat as the bridge's path. None of
// them normalises to a routed path.
var bridgeSpellings = []string{
	mcpserver.BridgePath, "/mcp/bridge/", "/mcp/bridge?next=/mcp/server", "/mcp/bridge;x", "/MCP/Bridge",
	"//mcp/bridge", "/mcp//bridge", "/mcp/./bridge", `/mcp\bridge`,
	"/mcp/%62ridge", "/mcp%2Fbridge", "/mcp/%2562ridge",
	"/mcp/server/../bridge", "/mcp/server/%2e%2e/bridge", "/mcp/server/.%2E/bridge", "/mcp/server/..%2fbridge",
	"/mcp/server%2f..%2fbridge", "/mcp/server/%252e%252e/bridge", "/mcp/server/..;/bridge", `/mcp/server\..\bridge`,
	"/mcp/workspace/../bridge", "/health/../mcp/bridge", "/app/../mcp/bridge", "/oauth/../mcp/bridge",
	"/v1/../mcp/bridge", "/v1/%2e%2e/mcp/bridge", "/v1/..%2fmcp/bridge", "/v1/..%5cmcp/bridge", "/v1/..;/mcp/bridge",
	metadataPath + "/../../mcp/bridge", metadataPath + "/%2e%2e/%2e%2e/mcp/bridge",
}

// endpointSpellings are request targets that some servers would treat as the public endpoint's
// path, current or legacy.
var endpointSpellings = []string{
	"/mcp/", "/mcp/server/", "//mcp", "//mcp/server", "/mcp//server",
	"/mcp/./server", "/./mcp/server", "/../mcp/server", "/mcp/server/.", "/mcp/x/../server", "/mcp/bridge/../server",
	"/mcp/%73erver", "/%6dcp/server", "/%6Dcp", "/mcp%2Fserver", "/mcp/%2e/server", "/mcp/bridge/%2e%2e/server",
	"/mcp/bridge/..%2fserver", "/mcp/%2573erver", "/mcp/server%00", "/mcp/server%20",
	`/mcp\server`, "/mcp%5Cserver", "/mcp/server;x=1", "/mcp;x/server", "/mcp/x/..;/server",
	"/MCP", "/MCP/server", "/mcp/Server", "//MCP/x/../%73erver",
	"/v1/../mcp/server", "/v1/%2e%2e/mcp/server", "/app/../mcp/server", metadataPath + "/../../mcp/server",
}

// unroutedPaths are the runtime's private paths, and a sample of paths that do not exist.
var unroutedPaths = []string{"/readyz", "/metrics", "/mcp/other", "/mcp/server/other"}
