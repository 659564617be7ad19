// Package stdio runs MCP servers as child processes. It decides which commands and environment
// variables a server may have, and carries the server's messages. A server that floods its output
// or stops reading its input uses bounded memory, and blocks no caller past its deadline.
package stdio

import (
	"maps"

	"github.com/dewee-mcp/dewee/runtime/internal/base/sandbox"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient"
	"github.com/dewee-mcp/dewee/runtime/internal/feature/mcpclient/connection"
)

// Runner implements mcpclient.Stdio.
type Runner struct{ Sandbox *sandbox.Sandbox }

// Open returns a transport whose Start spawns the process. For an untrusted process it drops
// refused variables, which may have been stored before they were added to the list.
func (r Runner) Open(process mcpclient.Process) (connection.StdioTransport, error) {
	env := maps.Clone(process.Env)
	if !process.Trusted {
		maps.DeleteFunc(env, func(key, _ string) bool { return r.CheckEnvKey(key) != nil })
	}
	return newTransport(r.Sandbox, sandbox.Command{Path: process.Command, Args: process.Args, Env: env}), nil
}
