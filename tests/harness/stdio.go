package harness

import (
	"bytes"
	"mime/multipart"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/dewee-mcp/dewee/runtime/testenv"
)

// nodeVersionAndPath asks Node for its major version and its real path. The "node" on PATH may be a
// version manager's shim, which fails in an empty environment.
var nodeVersionAndPath = sync.OnceValue(func() string {
	output, _ := exec.Command("node", "-p", "parseInt(process.versions.node) + ' ' + process.execPath").Output()
	return strings.TrimSpace(string(output))
})

// Node returns the path of Node 22 or newer, and skips the test if there is none.
func Node(tb testing.TB) string {
	tb.Helper()
	digits, path, _ := strings.Cut(nodeVersionAndPath(), " ")
	if major, _ := strconv.Atoi(digits); major < 22 {
		testenv.Missing(tb, "Node", "install Node 22 or newer")
	}
	return path
}

// RequireLandlock skips the test without Landlock, which the runtime needs to start stdio servers.
func RequireLandlock(tb testing.TB) {
	tb.Helper()
	const createRuleset, askVersion = 444, 1
	if runtime.GOOS == "linux" {
		if _, _, errno := syscall.Syscall(createRuleset, 0, 0, askVersion); errno == 0 {
			return
		}
	}
	testenv.Missing(tb, "Landlock", "use Linux 5.13 or newer, with landlock among its security modules")
}

// StdioServer returns the definition of a server that runs stdio_server.js.
func StdioServer(tb testing.TB, name string, args ...string) Object {
	tb.Helper()
	RequireLandlock(tb)
	script := filepath.Join(Root(), "tests", "harness", "stdio_server.js")
	return Object{"name": name, "transport": "stdio", "command": Node(tb), "args": append([]string{script}, args...)}
}

// ServersPath is the route of the external servers.
const ServersPath = "/v1/mcp/servers"

// CallExternal calls a tool of an external server through /v1. The client must be an admin.
func (c Client) CallExternal(server, tool string, arguments Object) (result ToolResult) {
	c.tb.Helper()
	c.Post(ServersPath+"/"+server+"/tools/"+tool+"/call", Object{"arguments": arguments}).OK().Decode(&result)
	return result
}

// Import uploads a file of external servers. fields are more form fields, as name and value pairs.
func (c Client) Import(file string, fields ...string) *Response {
	c.tb.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, _ := form.CreateFormFile("file", "upload") // writing to memory does not fail
	_, _ = part.Write([]byte(file))
	for field := range slices.Chunk(fields, 2) {
		_ = form.WriteField(field[0], field[1])
	}
	form.Close()
	return c.With("Content-Type", form.FormDataContentType()).Post("/v1/mcp/import", &body)
}
